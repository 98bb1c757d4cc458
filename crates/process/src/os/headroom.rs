//! How much more memory a process can take before the host or its cgroup runs out.

use std::fs;
use std::path::Path;

use super::process::Process;

/// The number after `name` in a file of named numbers.
fn entry(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix([':', ' '])?.split_whitespace().next()?.parse().ok())
}

/// What a forked child would keep alive if the JVM then wrote to every page.
pub fn private_bytes(process: Process) -> Option<u64> {
    let status = &process.path("status");
    entry(status, "RssAnon").or_else(|| entry(status, "VmRSS")).map(|kilobytes| kilobytes << 10)
}

/// The memory that is free for idhash itself, or a cautious guess at it.
pub fn spare_bytes() -> u64 {
    free_under(Path::new("/"), "self").unwrap_or(1 << 30)
}

/// Its cgroup may be mounted where we see it, or only where it does.
pub fn free_bytes(process: Process) -> Option<u64> {
    let pid = process.pid.to_string();
    let in_its_root = free_under(&process.path("root"), &process.status()?.inner_pid.to_string());
    free_under(Path::new("/"), &pid).into_iter().chain(in_its_root).min()
}

fn free_under(root: &Path, process: &str) -> Option<u64> {
    let mut free = entry(&root.join("proc/meminfo"), "MemAvailable")? << 10;
    for line in fs::read_to_string(root.join(format!("proc/{process}/cgroup"))).unwrap_or_default().lines() {
        let (mount, [limit, usage, reclaimable], group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file"], group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => (
                "sys/fs/cgroup/memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
                group,
            ),
            _ => continue,
        };
        // Any ancestor can have the limit. In a container, the mount is itself the group.
        for folder in Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(mount).join(group)) {
            let number = |file| fs::read_to_string(folder.join(file)).ok()?.trim().parse::<u64>().ok();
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
        for (name, text) in [("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB\n")].iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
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
            ("sys/fs/cgroup/a/memory.stat", "active_file 7\ninactive_file 50\n"),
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
