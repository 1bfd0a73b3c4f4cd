//! Makes a script's text safe to show on a terminal.

/// `text`, with Lua's escapes in place of invalid UTF-8 and of whatever could move the cursor, command the terminal or
/// reorder a line. Tabs and line feeds stay.
pub fn controls(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let code = u32::from(character);
            match character {
                '\t' | '\n' => shown.push(character),
                '\0'..' ' | '\x7f' => shown += &format!("\\x{code:02x}"),
                '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                    shown += &format!("\\u{{{code:x}}}");
                }
                _ => shown.push(character),
            }
        }
        shown.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    shown
}
