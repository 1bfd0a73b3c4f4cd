//! Making a program smaller while it still fails.
//!
//! It works on text: indentation shows the statements, and brackets the expressions. What bounds a loop shares the loop's
//! first line and has no brackets, so it goes only with the loop.

use std::ops::Range;

/// Gives the smallest program that was found.
pub fn shrink(source: &str, mut still_fails: impl FnMut(&str) -> bool) -> String {
    let lua = perilune::Lua::new();
    let mut is_better = |source: &str| lua.load(source).into_function().is_ok() && still_fails(source);
    let mut best = source.to_owned();
    loop {
        let before = best.len();
        for edits in [without_lines, without_brackets] {
            // From the end, so that uses go before what they use, and no edit moves those still to be tried.
            let mut position = best.len();
            while let Some(previous) = position.checked_sub(1) {
                position = previous;
                if let Some(smaller) = edits(&best, position).into_iter().find(|smaller| is_better(smaller)) {
                    best = smaller;
                }
                position = position.min(best.len());
            }
        }
        if best.len() == before {
            return best;
        }
    }
}

fn replaced(source: &str, range: Range<usize>, text: &str) -> String {
    [&source[..range.start], text, &source[range.end..]].concat()
}

/// The program without the statement that starts at `start`, or with only one of its blocks.
fn without_lines(source: &str, start: usize) -> Vec<String> {
    if start > 0 && source.as_bytes()[start - 1] != b'\n' {
        return Vec::new();
    }
    let indent = |line: &str| (line.len() - line.trim_start().len()) / 2;
    let (mut end, mut block, mut blocks, mut candidates) = (start, start, Vec::new(), Vec::new());
    let own = indent(source[start..].lines().next().unwrap_or_default());
    for line in source[start..].split_inclusive('\n').take_while(|line| indent(line) >= own) {
        if indent(line) == own {
            if end > start && end == block {
                break;
            }
            blocks.extend((end > block).then_some(block..end));
            block = end + line.len();
        }
        end += line.len();
    }
    candidates.push(replaced(source, start..end, ""));
    for block in blocks {
        let lines: String =
            source[block].split_inclusive('\n').map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        candidates.push(replaced(source, start..end, &lines));
    }
    candidates
}

/// The end of the brackets that open at `start`.
fn closing(source: &[u8], start: usize) -> Option<usize> {
    let mut depth = 0;
    let length = source[start..].iter().position(|byte| {
        depth += i32::from(b"({".contains(byte)) - i32::from(b")}".contains(byte));
        depth == 0
    });
    length.map(|length| start + length + 1)
}

/// The program with the brackets at `start` holding a constant, or replaced by brackets within them.
fn without_brackets(source: &str, start: usize) -> Vec<String> {
    let bytes = source.as_bytes();
    let is_operand = bytes[start] == b'(' && start > 0 && b" ([{#".contains(&bytes[start - 1]);
    let Some(end) = is_operand.then(|| closing(bytes, start)).flatten().filter(|end| end - start > 3) else {
        return Vec::new();
    };
    let inner = (start + 1..end)
        .filter(|&inner| bytes[inner] == b'(')
        .filter_map(|inner| Some(&source[inner..closing(bytes, inner)?]));
    ["(1)"].into_iter().chain(inner.take(3)).map(|text| replaced(source, start..end, text)).collect()
}
