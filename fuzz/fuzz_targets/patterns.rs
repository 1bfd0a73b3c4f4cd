//! Any pattern fails cleanly, can be stopped, or matches within its subject. A newline parts the two.

#![no_main]

use perilune_vm::text::pattern::{Capture, Matcher, Pattern};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (source, subject) = input.split_at(input.iter().position(|&byte| byte == b'\n').unwrap_or(input.len()));
    let subject = subject.get(1..).unwrap_or_default();
    for may_anchor in [true, false] {
        let (pattern, mut matcher, mut checks) = (Pattern::compile(source, may_anchor), Matcher::default(), 0..10);
        let mut end = None;
        while let Ok(Some(found)) = matcher.find_next(&pattern, subject, end.unwrap_or(0), end, &mut || checks.next().is_none()) {
            assert!(subject.get(found.clone()).is_some() && Some(found.end) > end);
            for index in 0..=pattern.captures() {
                match matcher.capture(&pattern, &found, index) {
                    Ok(Capture::Text(range)) => assert!(found.start <= range.start && range.start <= range.end && range.end <= found.end),
                    Ok(Capture::Position(position)) => assert!((found.start..=found.end).contains(&position)),
                    Err(_) => {}
                }
            }
            end = Some(found.end);
        }
    }
});
