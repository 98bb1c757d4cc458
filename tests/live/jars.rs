//! What the jars tell Maven and a licence scanner.

use std::fs;

use crate::support::*;

#[test]
fn each_jar_holds_its_licences_its_pom_and_its_version() {
    for artifact in ["idhash", "idhash-junit"] {
        let folder = tempfile::tempdir().unwrap();
        let mut jar = newest_jdk().tool("jar");
        run(jar
            .arg("xf")
            .arg(built(&format!("{artifact}.jar")))
            .arg("META-INF")
            .current_dir(&folder))
        .success();
        let meta = folder.path().join("META-INF");
        let read = |name: &str| fs::read_to_string(meta.join(name)).unwrap();
        for licence in ["LICENSE-MIT", "LICENSE-APACHE"] {
            assert_eq!(
                read(licence),
                fs::read_to_string(root().join(licence)).unwrap()
            );
        }
        let version = env!("CARGO_PKG_VERSION");
        let pom = read(&format!("maven/idhash/{artifact}/pom.xml"));
        assert!(
            pom.contains(&format!(
                "<artifactId>{artifact}</artifactId>\n  <version>{version}<"
            )),
            "{pom}"
        );
        assert!(read("MANIFEST.MF").contains(&format!("Implementation-Version: {version}")));
        if artifact == "idhash" {
            let mut crates = fs::read_dir(meta.join("third-party")).unwrap();
            assert!(crates.any(|it| {
                it.unwrap()
                    .file_name()
                    .to_string_lossy()
                    .starts_with("serde_json-")
            }));
        }
    }
}
