//! The text of `ps`.

use crate::render::table;
use crate::{ListedJvm, Ps};

pub fn render(ps: &Ps) -> String {
    if ps.jvms.is_empty() {
        return "No HotSpot JVM is running.\n".to_owned();
    }
    let row = |jvm: &ListedJvm| {
        let known = |text: &Option<String>| text.clone().unwrap_or_else(|| "?".to_owned());
        let agent = jvm
            .agent
            .map(|loaded| if loaded { "loaded" } else { "-" }.to_owned());
        vec![
            jvm.pid.to_string(),
            jvm.user.clone(),
            known(&jvm.version),
            known(&agent),
            known(&jvm.main),
        ]
    };
    table(
        &[">pid", "user", "java", "agent", "main class or jar"],
        ps.jvms.iter().map(row),
    )
}
