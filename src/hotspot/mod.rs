//! The running VM, learned from what libjvm exports and proved on a probe. Raw object addresses stay in this module.

#![allow(unsafe_code)]

pub mod boot;
mod fetch;
mod fields;
pub mod footprint;
pub mod generator;
pub mod heap;
mod held;
pub mod klass;
pub mod landmarks;
pub mod library;
pub mod memory;
pub mod monitor;
mod object;
mod observe;
mod owner;
pub mod per_thread;
mod settings;
mod shortcut;
pub mod tables;
mod value_classes;
mod visited;

pub use object::{Header, note_pause, pauses};
pub use observe::Call;
pub use shortcut::Doubt;

use self::fetch::Fetch;
use self::generator::Generators;
use self::klass::{Classes, Shape};
use self::library::Library;
use self::monitor::Monitors;
use self::settings::Settings;
use self::tables::Tables;
use crate::hash::judge::Surprise;
use crate::header::State;
use crate::header::mark::Hash;
use crate::jvmti::{Jni, Result};

pub struct HotSpot {
    pub library: &'static Library,
    pub tables: &'static Tables,
    pub settings: Settings,
    pub classes: Classes,
    pub monitors: Monitors,
    pub generators: Generators,
    /// The largest hash.
    pub hash_mask: u32,
    /// Under this mask, a word is 1 if the object is unlocked, not biased and without a hash.
    unhashed_mask: u64,
    fetch: Fetch,
    value_classes: Option<value_classes::ValueClasses>,
}

impl HotSpot {
    /// Works from the moment that Java code runs. An error says why this JVM is not understood.
    pub fn learn(jni: Jni, library: &'static Library, tables: &'static Tables) -> Result<HotSpot> {
        let settings = Settings::read(tables)?;
        object::find_collection_count(tables);
        let hash = settings.mark.hash;
        let mut hotspot = HotSpot {
            library,
            tables,
            classes: Classes::read(tables, &settings)?,
            monitors: Monitors::read(tables),
            generators: Generators::read(library, tables)?,
            hash_mask: hash.mask() as u32,
            unhashed_mask: hash.mask() << hash.shift | 0b111,
            fetch: Fetch::default(),
            value_classes: value_classes::ValueClasses::read(tables),
            settings,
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
        let hash = self.generators.hash_and_locate(jni, probe, self.hash_mask);
        let after = self.inputs(jni, probe);
        let hashed = self.read_header(jni, probe)?;
        require(hashed.mark.hash == Hash::Present(hash), "identity hash is not where the tables put it")?;

        // The shared state is found by name, not described by the tables. It is believed if the value came from it.
        let drawn = Surprise {
            hash,
            mask: self.hash_mask,
            before,
            after,
            shared_is_exact: true,
            collected: false,
            last_miss: 0,
        };
        let is_left_behind =
            [after.shared.seed, after.shared.counter].map(|state| state & self.hash_mask).contains(&hash);
        let strategy = self.generators.strategy();
        if strategy.is_shared() && !is_left_behind && !drawn.matches().has(strategy) {
            self.generators.distrust_shared();
        }
        Ok(())
    }
}
