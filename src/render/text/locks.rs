//! The report of `locks`.

use super::page::Page;
use crate::render::{bytes, count, phrases};
use crate::report::{LockedObject, Locks, Thread};

const OBJECTS: usize = 50;
const CLASSES: usize = 20;
const THREADS: usize = 8;

pub fn render(locks: &Locks) -> String {
    let mut page = Page::about("locks", &locks.vm);
    page.section(phrases::locked(locks));
    let busy: Vec<&LockedObject> = locks.objects.iter().filter(|object| object.is_busy()).collect();
    for object in busy.iter().take(OBJECTS) {
        describe(&mut page, object);
    }
    if busy.len() > OBJECTS {
        page.section(format!("{} more are in use; --format json lists them.", count((busy.len() - OBJECTS) as u64)));
    }
    if !locks.monitors.is_empty() {
        let shown = locks.monitors.len().min(CLASSES);
        page.section(format!("Monitors by class ({shown} of {})", count(locks.monitors.len() as u64)));
        let rows = locks.monitors[..shown].iter().map(|class| {
            let native = class.native_bytes.map_or("?".to_owned(), bytes);
            vec![count(class.busy), count(class.idle), native, class.class.clone()]
        });
        page.table(&[">busy", ">idle", ">native memory", "class"], rows);
    }
    page.notes(&locks.notes);
    page.finish()
}

fn describe(page: &mut Page, object: &LockedObject) {
    let header = &object.header;
    page.section(format!("{}: {}, mark word {}", phrases::locked_object(object), header.state.name(), header.word));
    let threads =
        |threads: &[Thread]| (!threads.is_empty()).then(|| phrases::few(threads.iter().map(phrases::thread), THREADS));
    let facts = [
        ("owner", header.owner.as_ref().map(phrases::thread)),
        ("recursions", object.recursions.filter(|&again| again > 0).map(count)),
        ("blocked", threads(&object.blocked)),
        ("waiting", threads(&object.waiting)),
        ("unknown", header.unknown.clone()),
    ];
    page.facts(&phrases::known(facts));
}
