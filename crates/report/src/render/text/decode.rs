//! The report of `decode`.

use super::page::Page;
use crate::Decode;
use crate::render::phrases;

pub fn render(decode: &Decode) -> String {
    let mut page = Page::default();
    page.line(format!("{} on {}", phrases::word(decode), decode.runtime));
    page.line("");
    page.facts(&phrases::decoded(decode));
    page.line("");
    page.diagram(&decode.fields);
    page.line("");
    let rows = decode.fields.iter().map(|field| {
        let word = decode.header.word.0;
        vec![
            phrases::bit_range(field),
            field.name.clone(),
            format!("{:#x}", field.of(word)),
            phrases::binary(field, word),
        ]
    });
    page.table(&[">bits", "field", ">value", "binary"], rows);
    page.notes(&decode.notes);
    page.finish()
}
