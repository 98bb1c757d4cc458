//! HotSpot's own attach listener, which is asked for one thing: to load the agent.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::SocketAddrUnix;

use super::discover::Sighting;
use super::{Deadline, LOAD_AT_START, MUSL, Refusal, WITHOUT_AGENT, unpack};
use crate::os::process::Folder;
use crate::os::{poll, socket};

pub fn load_agent(jvm: &Sighting, deadline: Deadline) -> Result<(), Refusal> {
    load(jvm, deadline).map_err(|refusal| format!("{refusal}\n{WITHOUT_AGENT}"))
}

fn load(jvm: &Sighting, deadline: Deadline) -> Result<(), Refusal> {
    let pid = jvm.process.pid;
    if jvm.runs_on_musl() {
        return Err(format!(
            "JVM {pid} {MUSL}; run it on an image with glibc, such as Debian's or Ubuntu's"
        ));
    }
    let mut stream = open(jvm, deadline)?;
    let library = unpack::unpack_for(jvm.process, jvm.status.credentials)?;
    let request = [
        b"1",
        &b"load"[..],
        library.as_os_str().as_bytes(),
        b"true",
        b"quiet",
        b"",
    ]
    .join(&0);
    let mut reply = Vec::new();
    let asked = stream
        .write_all(&request)
        .and_then(|()| stream.set_read_timeout(Some(deadline.left())));
    asked.and_then(|()| stream.take(64 << 10).read_to_end(&mut reply)).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => format!(
            "JVM {pid} did not load the agent in {}. It may be in a long pause, or unable to reach a safepoint; \
             --timeout allows more time. The request to load cannot be taken back, so the JVM may still load the \
             agent, which then stays idle.",
            deadline.spent()
        ),
        _ => format!("JVM {pid} hung up while it was to load the agent: {error}; it may be exiting"),
    })?;
    judge(&String::from_utf8_lossy(&reply)).map_err(|reason| format!("JVM {pid} {reason}"))
}

/// A reply is the listener's status and then the agent's: a bare number on JDK 8, `return code: N` later, or a message.
fn judge(reply: &str) -> Result<(), String> {
    let (status, rest) = reply.split_once('\n').unwrap_or((reply, ""));
    let rest = rest.trim();
    match rest.trim_start_matches("return code: ").parse::<i32>() {
        Ok(0) if status == "0" => Ok(()),
        Ok(code) => Err(format!(
            "loaded the agent, which declined with code {code}; the JVM's standard error says why"
        )),
        _ if rest.contains("EnableDynamicAgentLoading") => Err(format!(
            "loads no agent while it runs (-XX:-EnableDynamicAgentLoading); {LOAD_AT_START}"
        )),
        _ if rest.is_empty() => Err(format!(
            "could not load the agent, and gave no reason; {LOAD_AT_START}"
        )),
        _ => Err(format!(
            "could not load the agent: {rest}\nIf that cannot be mended, {LOAD_AT_START}"
        )),
    }
}

fn open(jvm: &Sighting, deadline: Deadline) -> Result<UnixStream, Refusal> {
    let (process, user, name) = (jvm.process, jvm.status.credentials, jvm.socket());
    let refusal = |reason: String| format!("JVM {} {reason}; {LOAD_AT_START}", process.pid);
    let tmp = process.folder(Path::new("/tmp"));
    let tmp =
        tmp.map_err(|error| refusal(format!("has no /tmp for its attach socket: {error}")))?;
    // Nobody listens on a socket that an earlier process with this pid left behind.
    let connect = || {
        let address = SocketAddrUnix::new(tmp.path().join(&name)).map_err(io::Error::from);
        match address.and_then(|address| socket::connect(process, user, &address, deadline.left()))
        {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::ConnectionRefused
                ) =>
            {
                None
            }
            other => Some(other.map_err(|error| {
                refusal(format!("cannot be reached at its /tmp/{name}: {error}"))
            })),
        }
    };
    if let Some(stream) = connect() {
        return stream;
    }
    if jvm.has_attach_disabled() {
        return Err(refusal(
            "has attaching disabled (-XX:+DisableAttachMechanism)".to_owned(),
        ));
    }
    if !jvm.handles_sigquit() {
        return Err(refusal(format!(
            "has lost its attach socket /tmp/{name}, and with -Xrs cannot be asked for a new one"
        )));
    }
    if jvm.has_attach_listener() && tmp.path().join(&name).exists() {
        // The listener makes a new socket only if the file is gone; otherwise the signal would print a thread dump.
        return connect().unwrap_or_else(|| {
            Err(format!(
                "JVM {} does not listen on its /tmp/{name}; remove that file and try again",
                process.pid
            ))
        });
    }
    let trigger = Trigger::create(jvm, &tmp).map_err(|error| {
        refusal(format!(
            "cannot write to its /tmp, where its attach socket goes: {error}"
        ))
    })?;
    // Once only: a second signal could arrive after the listener has started, and print a thread dump.
    process
        .signal(libc::SIGQUIT)
        .map_err(|error| refusal(format!("cannot be signalled: {error}")))?;
    let ended = || (!process.is_alive()).then(|| Err(format!("JVM {} has ended", process.pid)));
    poll(deadline.for_a_quick_step(), || connect().or_else(ended)).unwrap_or_else(|| {
        let silence = format!("JVM {} did not open its attach socket /tmp/{name} in {}", process.pid, deadline.spent());
        if jvm.has_attach_listener() {
            return Err(format!("{silence}. The socket was deleted, and this JDK makes no new one; {LOAD_AT_START}"));
        }
        // Without the file, a signal that is handled late would print a thread dump.
        let file = trigger.leave();
        Err(format!(
            "{silence}. It may be in a long pause, or unable to reach a safepoint; try again later. The signal that \
             asks for the socket cannot be taken back, so the empty file /tmp/{file} stays, to tell the JVM what it is for."
        ))
    })
}

/// The file that makes SIGQUIT start the listener. HotSpot heeds it only if the JVM's own user made it.
struct Trigger<'a> {
    jvm: &'a Sighting,
    path: std::path::PathBuf,
}

impl<'a> Trigger<'a> {
    fn create(jvm: &'a Sighting, tmp: &'a Folder) -> io::Result<Trigger<'a>> {
        let path = tmp
            .path()
            .join(format!(".attach_pid{}", jvm.status.inner_pid));
        jvm.status.credentials.act(
            || Ok(()),
            || {
                // One that is there already may be another user's, and must not be relied on.
                let _ = fs::remove_file(&path);
                File::create_new(&path)
            },
        )?;
        Ok(Trigger { jvm, path })
    }

    /// Keeps the file, and gives its name.
    fn leave(mut self) -> String {
        let path = std::mem::take(&mut self.path);
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }
}

impl Drop for Trigger<'_> {
    fn drop(&mut self) {
        let _ = self
            .jvm
            .status
            .credentials
            .act(|| Ok(()), || fs::remove_file(&self.path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_own_zero_is_success() {
        assert_eq!(
            [judge("0\n0\n"), judge("0\nreturn code: 0\n")],
            [Ok(()), Ok(())]
        );
        assert!(
            judge("0\nreturn code: -1\n")
                .unwrap_err()
                .contains("code -1")
        );
        assert!(
            judge("0\nx.so was not loaded.\nno such file\n")
                .unwrap_err()
                .contains("no such file")
        );
        assert!(judge("-1\n").is_err() && judge("").is_err());
    }
}
