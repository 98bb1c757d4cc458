//! The command that replays a seed, as a shell reads it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use idhash_report::render::safe;

/// Calls idhash by the name that the user did, since it need not be on the PATH.
pub fn command(options: &str, words: &[OsString]) -> String {
    let program = env::args_os().next().unwrap_or_else(|| "idhash".into());
    let words = Vec::from_iter(words.iter().map(|word| quote(word)));
    format!("{} run {options} -- {}", quote(&program), words.join(" "))
}

fn quote(word: &OsStr) -> String {
    // shlex quotes every word with `=` or `#` in it, though in an option neither means anything to a shell.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_=#.,:/+".contains(byte);
    if word.as_bytes().starts_with(b"-") && word.as_bytes().iter().all(is_plain) {
        return word.to_string_lossy().into_owned();
    }
    let printable = word.to_str().filter(|word| safe(word) == *word);
    if let Some(quoted) = printable.and_then(|word| shlex::try_quote(word).ok()) {
        return quoted.into_owned();
    }
    // A report cannot show these bytes, and not every shell has $'...'. A substitution drops the last line ends.
    let bytes = word.as_bytes();
    let (body, ends) = bytes.split_at(
        bytes
            .iter()
            .rposition(|&byte| byte != b'\n')
            .map_or(0, |last| last + 1),
    );
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"'\\%!".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!(
        "\"$(printf -- '{}'){}\"",
        body.iter().map(escape).collect::<String>(),
        "\n".repeat(ends.len())
    )
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_every_word() {
        let words: [&[u8]; 8] = [
            b"",
            b"-Da=B#c",
            b"a b",
            b"it's $HOME `x` \"*\" \\ !",
            b"-%s\t'\n\\n",
            b"a\n\n",
            b"\xff1",
            b"~",
        ];
        for word in words {
            let script = format!("printf %s. {}", quote(OsStr::from_bytes(word)));
            assert_eq!(
                Command::new("sh")
                    .args(["-c", &script])
                    .output()
                    .unwrap()
                    .stdout,
                [word, b"."].concat()
            );
        }
    }
}
