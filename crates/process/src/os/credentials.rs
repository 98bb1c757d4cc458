//! Users, and acting as one.

use std::{fmt, fs, io, panic, thread};

use rustix::process::{Gid, Uid, getegid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

/// Effective ids, as this process's user namespace numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
}

impl Credentials {
    pub fn own() -> Credentials {
        Credentials {
            uid: geteuid().as_raw(),
            gid: getegid().as_raw(),
        }
    }

    pub fn is_root(self) -> bool {
        self.uid == 0
    }

    /// The C library would load modules for this, which a static program cannot do safely.
    pub fn user_name(self) -> Option<String> {
        let users = fs::read("/etc/passwd").ok()?;
        String::from_utf8_lossy(&users).lines().find_map(|line| {
            let mut fields = line.split(':');
            let (name, uid) = (fields.next()?, fields.nth(1)?);
            (uid.parse() == Ok(self.uid)).then(|| name.to_owned())
        })
    }

    /// Does `work` as this user, so that root cannot be led to a file or socket that the user could not reach.
    ///
    /// Linux keeps credentials and namespaces per thread: `prepare`, which is still privileged, and `work` run on a
    /// thread of their own, and the rest of the process is unchanged.
    pub fn act<T: Send>(
        self,
        prepare: impl FnOnce() -> io::Result<()> + Send,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let act = || {
            prepare()?;
            let own = Credentials::own();
            if own.is_root() && own != self {
                let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
                set_thread_groups(&[])?;
                set_thread_res_gid(gid, gid, gid)?;
                set_thread_res_uid(uid, uid, uid)?;
            }
            work()
        };
        thread::scope(|scope| {
            scope
                .spawn(act)
                .join()
                .unwrap_or_else(|panicked| panic::resume_unwind(panicked))
        })
    }
}

/// `uid 33 (www-data)`.
impl fmt::Display for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "uid {}", self.uid)?;
        self.user_name()
            .map_or(Ok(()), |name| write!(out, " ({name})"))
    }
}
