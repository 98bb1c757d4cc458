//! A class as a user names it on the command line.

use crate::vm::class_name;

/// The longest name that a class file can hold.
const MAX_NAME_BYTES: usize = 65_535;

/// More nesting than any class has.
const MAX_NESTING: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    /// What to pass to `Class.forName`, the likeliest first.
    pub names: Vec<String>,
    /// For an array.
    pub length: u32,
}

impl Request {
    /// Takes `java.util.Map.Entry`, `java/util/Map$Entry.class`, `String`, `ArrayList<T>`, `int[]` and `Foo[10][]`.
    pub fn parse(text: &str) -> Result<Request, String> {
        let text = text.trim();
        if text.len() > MAX_NAME_BYTES {
            return Err(format!(
                "a class name is at most {MAX_NAME_BYTES} bytes long"
            ));
        }
        let is_descriptor = text.starts_with('[') && !text.ends_with(']');
        let text = if is_descriptor {
            class_name::from_internal(text)
        } else {
            text.to_owned()
        };
        let text = text
            .strip_suffix(".class")
            .or(text.strip_suffix(".java"))
            .unwrap_or(&text);
        let (element, brackets) = text.split_at(text.find('[').unwrap_or(text.len()));
        let element = element
            .split('<')
            .next()
            .unwrap_or(element)
            .trim()
            .trim_start_matches("./")
            .replace('/', ".");
        let brackets: String = brackets.split_whitespace().collect();
        let (length, dimensions) = array_part(&brackets).filter(|_| !element.is_empty()).ok_or_else(|| {
            format!("{text} is not a class; name one as in java.util.HashMap, or an array as in int[] or int[10]")
        })?;

        let array = "[".repeat(dimensions);
        let primitive = ["Z", "B", "C", "S", "I", "F", "J", "D"]
            .into_iter()
            .find(|it| super::type_name(it) == element);
        let names = match (primitive, dimensions) {
            (Some(_), 0) => {
                return Err(format!(
                    "{element} is a primitive type, not a class; try {element}[]"
                ));
            }
            (Some(letter), _) => vec![array + letter],
            (None, 0) => spellings(&element),
            (None, _) => spellings(&element)
                .into_iter()
                .map(|name| format!("{array}L{name};"))
                .collect(),
        };
        Ok(Request { names, length })
    }
}

/// The length in the first pair of brackets, and the number of pairs.
fn array_part(brackets: &str) -> Option<(u32, usize)> {
    if brackets.is_empty() {
        return Some((0, 0));
    }
    let (length, others) = brackets.strip_prefix('[')?.split_once(']')?;
    let length = if length.is_empty() {
        0
    } else {
        length
            .replace('_', "")
            .parse::<i32>()
            .ok()?
            .try_into()
            .ok()?
    };
    others
        .trim_end_matches("[]")
        .is_empty()
        .then_some((length, 1 + others.len() / 2))
}

/// As it is, then with its last dots as the `$` of nested classes; and each of those in `java.lang`.
fn spellings(name: &str) -> Vec<String> {
    let nested = |name: &String| {
        name.rsplit_once('.')
            .map(|(outer, inner)| format!("{outer}${inner}"))
    };
    let mut names: Vec<String> = std::iter::successors(Some(name.to_owned()), nested)
        .take(MAX_NESTING)
        .collect();
    names.extend(names.last().map(|simple| format!("java.lang.{simple}")));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_type_them() {
        for (text, name, length) in [
            (" java.util.Map.Entry\r", "java.util.Map$Entry", 0),
            ("./java/util/Map$Entry.class", "java.util.Map$Entry", 0),
            ("Thread.State", "java.lang.Thread$State", 0),
            ("java.util.HashMap<K, V>", "java.util.HashMap", 0),
            ("long [ 1_000 ]", "[J", 1000),
            ("String[3][]", "[[Ljava.lang.String;", 3),
            ("[Ljava.lang.Long;", "[Ljava.lang.Long;", 0),
            ("[B", "[B", 0),
        ] {
            let request = Request::parse(text).unwrap();
            assert!(
                request.names.iter().any(|it| it == name) && request.length == length,
                "{text}: {request:?}"
            );
        }
    }

    #[test]
    fn what_is_no_class_is_refused() {
        for text in [
            "",
            "int",
            "int[",
            "int[-1]",
            "int[3000000000]",
            "int[2][3]",
            "[]",
        ] {
            assert!(Request::parse(text).is_err(), "{text}");
        }
    }
}
