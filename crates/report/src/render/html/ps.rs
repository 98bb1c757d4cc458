//! The page of `ps`.

use maud::Markup;

use super::parts::{cell, code, figure, table, verdict};
use crate::{ListedJvm, Ps};

pub fn section(ps: &Ps) -> Markup {
    if ps.jvms.is_empty() {
        return verdict(None, "No HotSpot JVM is running.");
    }
    let row = |jvm: &ListedJvm| {
        vec![
            figure(jvm.pid),
            cell(&jvm.user),
            cell(jvm.version.as_deref().unwrap_or("?")),
            cell(
                jvm.agent
                    .map_or("?", |loaded| if loaded { "loaded" } else { "-" }),
            ),
            code(jvm.main.as_deref().unwrap_or("?")),
        ]
    };
    table(
        &[">pid", "user", "java", "agent", "main class or jar"],
        ps.jvms.iter().map(row),
    )
}
