//! The running VM, learned from what libjvm exports and proved on a probe. Raw object addresses stay in this module.

#![allow(unsafe_code)]

pub mod boot;
mod fetch;
pub mod footprint;
pub mod generator;
mod held;
pub mod landmarks;
pub mod library;
pub mod memory;
mod object;
mod observe;
mod owner;
pub mod pause;
pub mod per_thread;
mod shortcut;
mod value_classes;
mod visited;

pub use object::{Header, note_pause, pauses};
pub use observe::Call;
pub use shortcut::Doubt;

use self::fetch::Fetch;
use self::generator::Generators;
use self::library::Library;
use crate::hash::judge::Surprise;
use crate::header::State;
use crate::header::mark::Hash;
use crate::jvmti::{Jni, Result};
use crate::model::tables::Tables;
use crate::model::{Jvm, Shape};

pub struct HotSpot {
    pub library: &'static Library,
    pub jvm: Jvm<'static>,
    pub generators: Generators,
    fetch: Fetch,
    value_classes: Option<value_classes::ValueClasses>,
}

impl std::ops::Deref for HotSpot {
    type Target = Jvm<'static>;

    fn deref(&self) -> &Jvm<'static> {
        &self.jvm
    }
}

impl HotSpot {
    /// Works from the moment that Java code runs. An error says why this JVM is not understood.
    pub fn learn(jni: Jni, library: &'static Library, tables: &'static Tables<'static>) -> Result<HotSpot> {
        let jvm = Jvm::read(tables)?;
        object::find_collection_count(tables);
        let mut hotspot = HotSpot {
            library,
            jvm,
            generators: Generators::read(library, tables)?,
            fetch: Fetch::default(),
            value_classes: value_classes::ValueClasses::read(tables),
        };
        jni.frame(8, |jni| hotspot.prove(jni))??;
        Ok(hotspot)
    }

    /// Checks all that the tables said against an array of our own.
    fn prove(&mut self, jni: Jni) -> Result<()> {
        const CONTENT: [i64; 3] = [0x1d4a_5401, 0x1d4a_5402, 0x1d4a_5403];
        let require = |holds: bool, what: &str| if holds { Ok(()) } else { Err(format!("a probe object's {what}")) };
        let probe = jni.new_longs(&CONTENT)?.object();

        let fresh = self.read_header(jni, probe)?;
        let is_fresh = matches!(fresh.mark.state, State::Unlocked | State::Biasable) && fresh.mark.hash == Hash::Absent;
        require(is_fresh, "mark word does not decode as unlocked and unhashed")?;
        require(
            self.classes.internal_name(fresh.klass).as_deref() == Some("[J"),
            "class word does not lead to its class",
        )?;
        let Some(Shape::Array { base, log2_element: 3 }) = self.classes.shape(fresh.klass) else {
            return require(false, "class does not describe an array");
        };
        let length_at = u64::from(self.settings.header_bytes);
        let body = object::while_still(jni, probe, |address| {
            Some((memory::read::<u32>(address + length_at)?, memory::read::<[i64; 3]>(address + u64::from(base))?))
        })?;
        require(body == (3, CONTENT), "length and elements are not where the tables put them")?;

        let before = self.inputs(jni, probe);
        let hash = self.generators.hash_and_locate(jni, probe, self.jvm.settings.hash_mask);
        let after = self.inputs(jni, probe);
        let hashed = self.read_header(jni, probe)?;
        require(hashed.mark.hash == Hash::Present(hash), "identity hash is not where the tables put it")?;

        // The shared state is found by name, not described by the tables. It is believed if the value came from it.
        let drawn = Surprise {
            hash,
            mask: self.settings.hash_mask,
            before,
            after,
            shared_is_exact: true,
            collected: false,
            last_miss: 0,
        };
        let is_left_behind =
            [after.shared.seed, after.shared.counter].map(|state| state & self.settings.hash_mask).contains(&hash);
        let strategy = self.generators.strategy();
        if strategy.is_shared() && !is_left_behind && !drawn.matches().has(strategy) {
            self.generators.distrust_shared();
        }
        Ok(())
    }
}
