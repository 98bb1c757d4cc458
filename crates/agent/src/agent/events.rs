//! The JVMTI events that the agent takes.

use super::guard::guarded;
use super::state;
use super::{exit_report, hook, live, maps, orders, requests};
use crate::features::control;
use crate::in_vm::{boot, moves};
use crate::jvmti::{Event, Jni, Jvmti, Method, Object, Result};

/// A thread, a method or a location that the callback has no use for.
type Unused = usize;

/// Each event still has to be enabled.
pub fn set_callbacks(jvmti: Jvmti) -> Result<()> {
    let callbacks = [
        (Event::VmStart, on_vm_start as *const ()),
        (Event::VmInit, on_vm_init as *const ()),
        (Event::VmDeath, on_vm_death as *const ()),
        (Event::NativeMethodBind, on_bind as *const ()),
        (Event::ClassFileLoadHook, maps::on_class_file as *const ()),
        (Event::ClassLoad, on_class_load as *const ()),
        (Event::Breakpoint, on_breakpoint as *const ()),
        (Event::GarbageCollectionStart, on_pause as *const ()),
    ];
    // SAFETY: each function below has the parameters that the specification gives its event.
    unsafe { jvmti.set_callbacks(&callbacks) }
}

extern "system" fn on_vm_start(_: Jvmti, jni: Jni) {
    guarded(|| {
        let has_hashed = state::agent().is_some();
        let Some(agent) = state::begin(jni) else {
            return;
        };
        boot::each_primordial_class(agent.jvm, agent.library, jni, |jni, class| {
            if !has_hashed {
                // SAFETY: this event is enabled only together with the early start, which comes before any Java code.
                unsafe { boot::forget_hash(agent.objects, agent.library, jni, class) };
            }
            control::on_class_load(agent, jni, class);
        });
    });
}

extern "system" fn on_vm_init(_: Jvmti, jni: Jni, _: Unused) {
    guarded(|| live::on_started(jni));
}

extern "system" fn on_vm_death(_: Jvmti, jni: Jni) {
    guarded(|| {
        requests::finish_watches();
        state::agent().inspect(|agent| exit_report::finish(agent, jni));
    });
}

extern "system" fn on_bind(
    _: Jvmti,
    _: Option<Jni>,
    _: Unused,
    method: Method,
    address: u64,
    bound: &mut *const (),
) {
    if let Some(Some(function)) =
        guarded(|| hook::replacement(address).or_else(|| orders::replacement(method, address)))
    {
        *bound = function;
    }
}

extern "system" fn on_class_load(_: Jvmti, jni: Jni, _: Unused, class: Object) {
    guarded(|| state::agent().inspect(|agent| control::on_class_load(agent, jni, class)));
}

extern "system" fn on_breakpoint(_: Jvmti, jni: Jni, _: Unused, method: Method, _: Unused) {
    guarded(|| {
        jni.frame(32, |jni| {
            control::trace::on_breakpoint(state::agent()?, jni, method)
        })
    });
}

extern "system" fn on_pause(_: Jvmti) {
    moves::note_pause();
}
