//! The lines that a stack is shown by: never another test's, and always the nearest of the user's own.

use idhash_report::{Frame, Purpose, Reader};

use super::frames;
use super::owner::{Owner, Viewpoint};
use super::sources::Sources;

/// Cuts off the runner's frames, and those of a test that filled a table or a cache for all. False if no line is left.
pub fn hide_other_tests(reader: &mut Reader, view: &Viewpoint) -> bool {
    if !view.has_test() {
        return true;
    }
    let cut = |stack: &mut Vec<Frame>| {
        let is_of_another_test = view.owner(stack) == Owner::AnotherTest;
        *stack = frames::inside_test(stack);
        if is_of_another_test {
            stack.truncate(
                stack
                    .iter()
                    .position(|frame| view.is_in_another_test(frame))
                    .unwrap_or(stack.len()),
            );
        }
    };
    cut(&mut reader.frames);
    reader.iterated_at.iter_mut().for_each(cut);
    if reader
        .iteration_site
        .as_ref()
        .zip(reader.iterated_at.as_ref())
        .is_some_and(|(site, walk)| !walk.contains(site))
    {
        (reader.iteration_site, reader.iterated_at, reader.confirmed) = (None, None, false);
    }
    if reader.frames.contains(&reader.site) {
        return true;
    }
    match &reader.iteration_site {
        Some(site) => reader.site = site.clone(),
        None => return false,
    }
    true
}

fn is_own(frame: &Frame, view: &Viewpoint, sources: &Sources) -> bool {
    frame.line.is_some()
        && (view.is_in_its_class(frame) || sources.path_of(frame, view.module).is_some())
}

/// Whether the user can be seen to have no source for the stack's line.
pub fn is_in_library(reader: &Reader, view: &Viewpoint, sources: &Sources) -> bool {
    let has_source = |frame: &Frame| sources.path_of(frame, view.module).is_some();
    !is_own(&reader.site, view, sources) && reader.frames.iter().any(has_source)
}

pub fn add_own_line(reader: &mut Reader, view: &Viewpoint, sources: &Sources) {
    let nearest_first = [&reader.site]
        .into_iter()
        .chain(reader.iterated_at.iter().flatten())
        .chain(&reader.frames);
    let own = nearest_first
        .into_iter()
        .find(|frame| is_own(frame, view, sources))
        .cloned();
    reader.own_path = own
        .as_ref()
        .and_then(|frame| sources.path_of(frame, view.module));
    // Code that takes a latent order is seldom wrong by itself. What expects that order is, and so it comes first.
    let first = match reader.purpose {
        Purpose::MapOrder => reader
            .frames
            .iter()
            .find(|frame| view.is_in_its_class(frame))
            .cloned()
            .or(own.clone()),
        Purpose::FieldOrder => own.clone(),
        _ => None,
    };
    if matches!(reader.purpose, Purpose::MapOrder | Purpose::FieldOrder) {
        reader.iteration_site = Some(reader.site.clone());
    }
    if let Some(first) = first {
        reader.site = first;
    }
    reader.own_site = own;
}
