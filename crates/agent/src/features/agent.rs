//! The agent in a JVM that it has understood: the parts that its jobs share.

use std::sync::Mutex;

use once_cell::sync::OnceCell;

use super::class_names::ClassNames;
use super::modes::Modes;
use super::stacks::Stacks;
use crate::in_vm::generator::Generators;
use crate::in_vm::library::Library;
use crate::in_vm::lock::LockReader;
use crate::in_vm::objects::ObjectReader;
use crate::in_vm::observe::Observer;
use crate::in_vm::pause::Pauser;
use crate::in_vm::shortcut::Shortcut;
use crate::in_vm::value_classes::ValueClasses;
use crate::in_vm::{self, proof};
use crate::jvmti::{JavaVm, Jni, Jvmti};
use crate::profile::recent::Recent;
use idhash_hotspot::inspect;
use idhash_hotspot::runtime::Jvm;
use idhash_hotspot::runtime::tables::Tables;
use idhash_report::Vm;

pub struct Agent {
    pub vm: JavaVm,
    pub jvmti: Jvmti,
    pub library: &'static Library,
    pub jvm: &'static Jvm<'static>,
    pub objects: &'static ObjectReader,
    pub generators: &'static Generators,
    pub(super) locks: LockReader,
    /// Made by the first command that needs it, and held by one command at a time.
    pub(super) pauser: Mutex<Option<Pauser>>,

    // What the hook uses.
    pub(super) modes: Modes,
    pub(super) shortcut: Shortcut,
    pub(super) observer: Observer,
    pub(super) value_classes: Option<ValueClasses>,
    pub(super) class_names: ClassNames,
    pub(super) stacks: Stacks,
    pub(super) recent: Recent,
    pub(super) open_windows: Mutex<usize>,

    /// The property `java.version`.
    version: OnceCell<String>,
}

impl Agent {
    /// Works from the moment that Java code runs. An error says why this JVM is not understood.
    pub fn learn(
        vm: JavaVm,
        jvmti: Jvmti,
        jni: Jni,
        library: &'static Library,
        tables: &'static Tables,
    ) -> in_vm::Result<Agent> {
        // These three live as long as the JVM.
        let jvm = Box::leak(Box::new(Jvm::read(tables)?));
        let objects = &*Box::leak(Box::new(ObjectReader::new(jvm, library)));
        let generators = Box::leak(Box::new(Generators::read(library, tables)?));
        jni.frame(8, |jni| proof::prove(jni, objects, generators))??;
        Ok(Agent {
            vm,
            jvmti,
            library,
            jvm,
            objects,
            generators,
            locks: LockReader::new(objects, jvmti),
            pauser: Mutex::default(),
            modes: Modes::default(),
            shortcut: Shortcut::new(objects, generators),
            observer: Observer::new(objects, generators),
            value_classes: ValueClasses::of(objects),
            class_names: ClassNames::new(objects),
            stacks: Stacks::new(objects, jvmti),
            recent: Recent::new(),
            open_windows: Mutex::new(0),
            version: OnceCell::new(),
        })
    }

    /// Asks Java for what [`Agent::describe`] needs. At exit that could wait for ever: for a lock, or for heap.
    pub fn learn_version(&self, jni: Jni) {
        let _ = jni
            .system_property("java.version")
            .map(|version| self.version.set(version));
    }

    /// Runs no Java code, and takes no heap.
    pub fn describe(&self) -> Vm {
        let (vm, generators) = (inspect::describe(self.jvm), self.generators);
        Vm {
            name: self.jvmti.property(c"java.vm.name").unwrap_or(vm.name),
            version: self.version.get().cloned().unwrap_or(vm.version),
            pid: Some(std::process::id()),
            strategy: Some(generators.flag()),
            stripped: Some(generators.stripped),
            ..vm
        }
    }
}
