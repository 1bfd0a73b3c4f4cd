use std::ops::Range;

use super::*;
use crate::number::random::Xoshiro256;

type Match = (Range<usize>, Vec<Result<Capture, PatternError>>);
type Outcome = Result<Option<Match>, PatternError>;

fn run(pattern: &Pattern, subject: &[u8]) -> Outcome {
    let mut matcher = Matcher::default();
    let found = matcher.find(pattern, subject, 0, &mut || false)?;
    Ok(found.map(|whole| with_captures(&matcher, pattern, whole)))
}

fn run_draft(draft: &mut Pattern, source: &str, subject: &[u8], mut budget: isize) -> Outcome {
    let mut matcher = Matcher::default();
    let found = matcher.find_in_draft(draft, source.as_bytes(), subject, 0, None, &mut budget)?;
    Ok(found.map(|whole| with_captures(&matcher, draft, whole)))
}

fn with_captures(matcher: &Matcher, pattern: &Pattern, whole: Range<usize>) -> Match {
    let captures = (0..pattern.captures()).map(|index| matcher.capture(pattern, &whole, index)).collect();
    (whole, captures)
}

fn find(pattern: &str, subject: &str) -> Result<Option<Range<usize>>, PatternError> {
    Ok(run(&Pattern::compile(pattern.as_bytes(), true), subject.as_bytes())?.map(|(whole, _)| whole))
}

#[test]
fn shortcuts_never_change_a_match_a_capture_or_an_error() {
    const PIECES: [&str; 28] = [
        "a", "b", "ab", " ", ".", "%a", "%s", "%S", "[ab]", "[^a]", "*", "*", "+", "-", "-", "?", "(", "(", ")", ")",
        "()", "%1", "$", "%bab", "%f[%a]", "%f[^a]", "[", "%",
    ];
    let mut random = Xoshiro256::new(1, 2);
    let (mut matches, mut draft) = (0, Pattern::default());
    for _ in 0..20_000 {
        let source: String = (0..random.up_to(7)).map(|_| PIECES[random.up_to(27) as usize]).collect();
        let (optimised, plain) = (Pattern::compile(source.as_bytes(), true), compile::parse(source.as_bytes()));
        draft.redraft(source.as_bytes(), true);
        for _ in 0..5 {
            let subject: Vec<u8> = (0..random.up_to(10)).map(|_| b"aab \0"[random.up_to(4) as usize]).collect();
            let outcome = run(&optimised, &subject);
            assert_eq!(outcome, run(&plain, &subject), "{source:?} on {subject:?}");
            assert_eq!(outcome, run_draft(&mut draft, &source, &subject, isize::MAX), "{source:?} on {subject:?}");
            matches += usize::from(matches!(outcome, Ok(Some(_))));
        }
    }
    assert!(matches > 10_000, "only {matches} cases matched");
}

#[test]
fn a_plain_search_finds_the_first_occurrence() {
    let mut random = Xoshiro256::new(3, 4);
    let mut text = |most| (0..random.up_to(most)).map(|_| ['a', 'b'][random.up_to(1) as usize]).collect::<String>();
    for _ in 0..5000 {
        let (subject, needle) = (text(60), text(6));
        assert_eq!(find_plain(subject.as_bytes(), needle.as_bytes()), subject.find(&needle));
    }
}

#[test]
fn a_fault_is_raised_only_when_matching_reaches_it() {
    assert_eq!(find("a[", "xyz"), Ok(None));
    assert_eq!(find("a[", "xaz"), Err(PatternError::UnclosedSet));
    assert_eq!(find("x*%", ""), Err(PatternError::TrailingEscape));
}

#[test]
fn depth_counts_only_repetitions_that_matched() {
    assert_eq!(find(&"a?".repeat(199), &"a".repeat(300)), Ok(Some(0..199)));
    assert_eq!(find(&"a?".repeat(200), &"a".repeat(300)), Err(PatternError::TooComplex));
    assert_eq!(find(&"a?".repeat(5000), "aab"), Ok(Some(0..2)));
}

#[test]
fn a_slow_match_stops_when_asked() {
    let pattern = Pattern::compile(b"(.-),(.-),(.-),(.-),(.-);", true);
    let mut checks = 0;
    let outcome = Matcher::default().find(&pattern, "value,".repeat(400).as_bytes(), 0, &mut || {
        checks += 1;
        checks == 5
    });
    assert_eq!(outcome, Err(PatternError::Stopped));
}

#[test]
fn a_failing_search_that_starts_with_a_repetition_is_linear() {
    for source in ["(.-),", "%a+%d", ".*x"] {
        let mut checks = 0;
        let pattern = Pattern::compile(source.as_bytes(), true);
        let outcome = Matcher::default().find(&pattern, &[b'a'; 100_000], 0, &mut || {
            checks += 1;
            checks > 10
        });
        assert_eq!(outcome, Ok(None), "{source}");
    }
}

#[test]
fn a_draft_parses_only_what_matching_reaches() {
    let (mut draft, source) = (Pattern::default(), format!("^/v1{}", "/(%d+)".repeat(30)));
    draft.redraft(source.as_bytes(), true);
    assert_eq!(run_draft(&mut draft, &source, b"/v2/7", 1000), Ok(None));
    assert_eq!(draft.code.len(), 3);
}

#[test]
fn a_draft_stops_where_compiling_pays() {
    let (mut draft, subject) = (Pattern::default(), "a".repeat(2000));
    for (source, budget) in [("b", 1000), ("(.-),", 1000), (&subject[..], isize::MAX)] {
        draft.redraft(source.as_bytes(), true);
        assert_eq!(run_draft(&mut draft, source, subject.as_bytes(), budget), Err(PatternError::Stopped));
    }
}

#[test]
fn a_range_holds_the_bytes_between_its_ends() {
    for (first, last) in (0..=255).flat_map(|first| (0..=255).map(move |last| (first, last))) {
        assert_eq!(set::ByteSet::EMPTY.with_range(first, last), set::ByteSet::of(&Vec::from_iter(first..=last)));
    }
}
