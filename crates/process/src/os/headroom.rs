//! How much more memory a process can take before the host or its cgroup runs out.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use procfs_core::{FromRead, Meminfo, ProcessCGroups};

use super::process::Process;

/// Linux gives its first pid namespace this fixed number.
const HOST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// The number after `name` in a cgroup's file of named numbers.
fn entry(file: &Path, name: &str) -> Option<u64> {
    fs::read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// The memory that is free for idhash itself, or a cautious guess at it.
pub fn spare_bytes() -> u64 {
    free_under(Path::new("/"), "self").unwrap_or(1 << 30)
}

/// The same, while it reads this process. A container that shares the processes of another also shares the limit of
/// their pod, which its own cgroup does not show.
pub fn spare_beside(process: Process) -> u64 {
    let namespace = fs::metadata("/proc/self/ns/pid").map(|it| it.ino());
    let is_in_container = namespace.is_ok_and(|it| it != HOST_PID_NAMESPACE);
    let shares_processes = process
        .status()
        .is_some_and(|it| it.inner_pid == process.pid);
    match free_bytes(process) {
        Some(free) if is_in_container && shares_processes => free.min(spare_bytes()),
        _ => spare_bytes(),
    }
}

/// Its cgroup may be mounted where we see it, or only where it does.
pub fn free_bytes(process: Process) -> Option<u64> {
    let pid = process.pid.to_string();
    let in_its_root = free_under(
        &process.path("root"),
        &process.status()?.inner_pid.to_string(),
    );
    free_under(Path::new("/"), &pid)
        .into_iter()
        .chain(in_its_root)
        .min()
}

fn free_under(root: &Path, process: &str) -> Option<u64> {
    let mut free = Meminfo::from_file(root.join("proc/meminfo"))
        .ok()?
        .mem_available?;
    for group in ProcessCGroups::from_file(root.join(format!("proc/{process}/cgroup")))
        .into_iter()
        .flatten()
    {
        let (mount, [limit, usage, reclaimable]) = if group.hierarchy == 0 {
            (
                "sys/fs/cgroup",
                ["memory.max", "memory.current", "inactive_file"],
            )
        } else if group.controllers.iter().any(|name| name == "memory") {
            (
                "sys/fs/cgroup/memory",
                [
                    "memory.limit_in_bytes",
                    "memory.usage_in_bytes",
                    "total_inactive_file",
                ],
            )
        } else {
            continue;
        };
        // Any ancestor can have the limit. In a container, the mount is itself the group.
        for folder in Path::new(group.pathname.trim_start_matches('/'))
            .ancestors()
            .map(|group| root.join(mount).join(group))
        {
            let number = |file| {
                fs::read_to_string(folder.join(file))
                    .ok()?
                    .trim()
                    .parse::<u64>()
                    .ok()
            };
            if let Some((limit, usage)) = number(limit).zip(number(usage)) {
                let reclaimable = entry(&folder.join("memory.stat"), reclaimable).unwrap_or(0);
                free = free.min(limit.saturating_sub(usage.saturating_sub(reclaimable)));
            }
        }
    }
    Some(free)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let real = fs::read_to_string("/proc/meminfo").unwrap();
        let host = real.replace("MemAvailable:", "MemAvailable: 4000 kB\nWasAvailable:");
        for (name, text) in [("proc/meminfo", host.as_str())].iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, text))
                .unwrap();
        }
        free_under(root.path(), "self")
    }

    #[test]
    fn the_tightest_of_the_host_and_the_cgroups_counts() {
        assert_eq!(free_with(&[]), Some(4_096_000));
        let unified = [
            ("proc/self/cgroup", "0::/a/b\n"),
            ("sys/fs/cgroup/a/b/memory.max", "max\n"),
            ("sys/fs/cgroup/a/memory.max", "1000\n"),
            ("sys/fs/cgroup/a/memory.current", "900\n"),
            (
                "sys/fs/cgroup/a/memory.stat",
                "active_file 7\ninactive_file 50\n",
            ),
        ];
        assert_eq!(free_with(&unified), Some(150));
        let in_a_container = [
            ("proc/self/cgroup", "3:cpu:/x\n2:memory:/docker/x\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "700\n"),
        ];
        assert_eq!(free_with(&in_a_container), Some(300));
    }
}
