//! Keeps docs/report.schema.json equal to the types. `make schema` rewrites it.

use std::path::Path;
use std::{env, fs};

use schemars::generate::SchemaSettings;

use super::Report;

#[test]
fn the_published_schema_is_current() {
    let schema = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Report>();
    let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/report.schema.json");
    if env::var_os("IDHASH_WRITE_SCHEMA").is_some() {
        fs::write(&file, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == generated,
        "the report types have changed: run `make schema`"
    );
}
