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
    if matches!(reader.purpose, Purpose::MapOrder | Purpose::FieldOrder) {
        let first = first_line_of_latent(reader, own.as_ref(), view).clone();
        reader.iteration_site = Some(std::mem::replace(&mut reader.site, first));
    }
    reader.own_site = own;
}

/// Code that takes a latent order is seldom wrong by itself. The test that expects that order is, and so it comes
/// first, unless the user's own code lists the fields and can sort them.
fn first_line_of_latent<'r>(
    reader: &'r Reader,
    own: Option<&'r Frame>,
    view: &Viewpoint<'r>,
) -> &'r Frame {
    if reader.purpose == Purpose::FieldOrder && own == Some(&reader.site) {
        return &reader.site;
    }
    // Where an earlier test took the order and a cache kept it, this test has no line in the stack.
    let in_method = reader
        .frames
        .iter()
        .find(|it| view.is_in_its_method(it))
        .or(view.failed_at);
    let in_class = reader.frames.iter().find(|it| view.is_in_its_class(it));
    in_method.or(in_class).or(own).unwrap_or(&reader.site)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::junit_xml::Case;
    use crate::results::roster::Roster;

    #[test]
    fn the_test_comes_first_unless_the_users_own_line_lists_the_fields() {
        let roster = Roster::of(vec![Case {
            class: "a.JsonTest".into(),
            name: "prints()".into(),
            ..Case::default()
        }]);
        let view = Viewpoint::of(&roster, 1);
        let stack = [
            ("lib.Mapper", "write"),
            ("a.Json", "print"),
            ("a.JsonTest", "helper"),
            ("a.JsonTest", "prints"),
        ];
        let frames = stack.map(|(class, method)| Frame {
            class: class.into(),
            method: method.into(),
            file: None,
            line: Some(1),
        });
        let first = |purpose, taken_at: usize| {
            let reader = Reader {
                site: frames[taken_at].clone(),
                purpose,
                count: 1,
                first_hashes: 0,
                frames: frames[taken_at..].to_vec(),
                iterated_at: None,
                iteration_site: None,
                confirmed: false,
                own_site: None,
                own_path: None,
            };
            let line = first_line_of_latent(&reader, Some(&frames[1]), &view);
            line.method.clone()
        };
        assert_eq!(first(Purpose::FieldOrder, 0), "prints");
        assert_eq!(first(Purpose::FieldOrder, 1), "print");
        assert_eq!(first(Purpose::MapOrder, 1), "prints");
    }
}
