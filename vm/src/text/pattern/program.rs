//! A compiled pattern, and the analysis that spares its matcher most backtracking.
//!
//! Patterns have no alternatives, so a program is a straight line. One backward pass finds what each instruction's
//! successors need of the next byte. A repetition then stops only where they can go on, and keeps no choice at all when
//! only its longest run can succeed.

use memchr::memmem::Finder;

use super::set::{ByteSet, Scanner};
use super::steps::Steps;
use super::{MAX_DEPTH, PatternError, compile};

/// One step of a pattern. A repetition's scanner finds the first byte that it must not pass.
#[derive(Debug)]
#[repr(u8)]
pub(super) enum Instruction {
    Byte(u8),
    /// Two or more bytes.
    Literal(Vec<u8>),
    Set(ByteSet),
    /// `*`, or `+` if `least` is 1. Without `follow` it never gives bytes back.
    Greedy {
        run: Scanner,
        least: u8,
        follow: Option<ByteSet>,
    },
    /// `-`. Its scanner also stops wherever the rest of the pattern could begin.
    Lazy {
        set: ByteSet,
        run: Scanner,
    },
    /// `?`. If `settled`, leaving a byte that it could take never helps.
    Optional {
        set: ByteSet,
        settled: bool,
    },
    /// Records the position in a slot: `2n` opens capture `n` and `2n + 1` closes it.
    Save(u8),
    Balanced(u8, u8),
    Frontier(ByteSet),
    BackReference(u8),
    End,
    Raise(PatternError),
    Accept,
}

/// How to skip to the next place where a match could start.
#[derive(Debug, Default)]
pub(super) enum Start {
    Anchored,
    #[default]
    Anywhere,
    Byte(Scanner),
    /// The whole pattern is one set, perhaps with `+`, so the first byte found starts a match. The second scanner ends it.
    Certain(Scanner, Option<Scanner>),
    Prefix(Box<Finder<'static>>),
}

impl Start {
    /// The first place from `from` on where a match could start.
    #[inline(always)]
    pub fn skip(&self, subject: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Byte(scanner) => Some(scanner.scan(subject, from)),
            Self::Prefix(finder) => Some(from + finder.find(&subject[from..])?),
            _ => Some(from),
        }
    }
}

/// A compiled pattern, or a draft of one. It is independent of any subject.
#[derive(Debug, Default)]
pub struct Pattern {
    pub(super) code: Vec<Instruction>,
    /// The same program in a quicker form, if it has one.
    pub(super) steps: Option<Box<Steps>>,
    pub(super) start: Start,
    /// The end of a repetition that opens the pattern. If an attempt fails, so will all that start in the same run.
    pub(super) leading_run: Option<Scanner>,
    pub(super) captures: u8,
    /// A bit for each `()`.
    pub(super) position_captures: u32,
    /// A bit for each capture that is never closed.
    pub(super) open_captures: u32,
    /// Whether an attempt could pass the depth limit. Such a pattern takes no shortcuts, so that it fails as in Lua.
    pub(super) deep: bool,
    /// In a draft, how much of the source has been parsed.
    pub(super) parsed: Option<usize>,
}

/// What the rest of a program needs at the position where it starts.
#[derive(Clone, Copy)]
struct Need {
    /// It fails quietly before any byte that is not in this set.
    bytes: ByteSet,
    /// If false, it fails quietly at the subject's end.
    end: bool,
    /// It succeeds wherever it starts.
    certain: bool,
}

impl Need {
    const UNKNOWN: Need = Need { bytes: ByteSet::ALL, end: true, certain: false };

    fn one_of(bytes: ByteSet) -> Need {
        Need { bytes, end: false, certain: false }
    }

    fn after_any_of(self, bytes: ByteSet) -> Need {
        Need { bytes: self.bytes | bytes, ..self }
    }
}

impl Pattern {
    /// Compiles `source`. A leading `^` is an anchor only if `may_anchor`: in `gmatch` it is an ordinary byte.
    pub fn compile(source: &[u8], may_anchor: bool) -> Pattern {
        let is_anchored = has_anchor(source, may_anchor);
        let mut pattern = compile::parse(&source[usize::from(is_anchored)..]);
        pattern.code.shrink_to_fit();
        pattern.deep = pattern.code.iter().filter(|instruction| instruction.deepens()).count() >= MAX_DEPTH;
        let need = if pattern.deep { Need::UNKNOWN } else { pattern.prune_choices() };
        pattern.steps = Steps::of(&pattern.code, pattern.captures());
        if is_anchored {
            pattern.start = Start::Anchored;
        } else if !pattern.deep {
            pattern.plan_search(need);
        }
        pattern
    }

    /// An upper bound on the bytes that compiling `source` allocates.
    pub fn footprint(source: &[u8]) -> usize {
        // An instruction is a run of ordinary bytes or has punctuation of its own, and vectors grow by doubling.
        let instructions = 2 * source.iter().filter(|byte| byte.is_ascii_punctuation()).count() + 2;
        let (table, each) = (size_of::<[bool; 256]>(), 2 * size_of::<Instruction>());
        let fixed = size_of::<Pattern>() + size_of::<Finder>() + 3 * table + Steps::FOOTPRINT;
        instructions.saturating_mul(each + table / 2).saturating_add(source.len().saturating_mul(3) + fixed)
    }

    /// The bytes that it owns.
    pub fn heap_size(&self) -> usize {
        let owned = |instruction: &Instruction| match instruction {
            Instruction::Literal(bytes) => bytes.capacity(),
            Instruction::Greedy { run, .. } | Instruction::Lazy { run, .. } => run.heap_size(),
            _ => 0,
        };
        let start = match &self.start {
            Start::Anchored | Start::Anywhere => 0,
            Start::Byte(first) => first.heap_size(),
            Start::Certain(first, run) => first.heap_size() + run.as_ref().map_or(0, Scanner::heap_size),
            Start::Prefix(finder) => size_of::<Finder>() + finder.needle().len(),
        };
        let code = self.code.capacity() * size_of::<Instruction>() + self.code.iter().map(owned).sum::<usize>();
        let steps = self.steps.as_deref().map_or(0, Steps::heap_size);
        code + steps + start + self.leading_run.as_ref().map_or(0, Scanner::heap_size)
    }

    /// Whether it matches only at the position where a search starts.
    #[inline]
    pub fn is_anchored(&self) -> bool {
        matches!(self.start, Start::Anchored)
    }

    /// How many captures it has. A draft knows only once it has matched.
    #[inline]
    pub fn captures(&self) -> usize {
        usize::from(self.captures)
    }

    /// Whether a capture is a `()`.
    #[inline]
    pub fn captures_position(&self, index: usize) -> bool {
        self.position_captures >> index & 1 != 0
    }

    /// For a pattern that is one set, perhaps with `+` and anchors: whether each subject of one byte is a match.
    pub fn single_byte_matches(&self) -> Option<Box<[bool; 256]>> {
        let ([only, Instruction::Accept] | [only, Instruction::End, Instruction::Accept]) = &self.code[..] else {
            return None;
        };
        match only {
            Instruction::Byte(byte) => Some(ByteSet::of(&[*byte]).flags()),
            Instruction::Set(set) => Some(set.flags()),
            Instruction::Greedy { run, least: 1, .. } => Some((!run.stops).flags()),
            _ => None,
        }
    }

    /// Tells each repetition what follows it, and returns what the whole program needs.
    fn prune_choices(&mut self) -> Need {
        let mut next = Need::UNKNOWN;
        for instruction in self.code.iter_mut().rev() {
            let overlaps = |set: ByteSet| set & next.bytes != ByteSet::EMPTY;
            next = match *instruction {
                Instruction::Accept => Need { certain: true, ..Need::UNKNOWN },
                Instruction::Raise(_) | Instruction::BackReference(_) => Need::UNKNOWN,
                Instruction::Save(_) => next,
                Instruction::End => Need { end: true, ..Need::one_of(ByteSet::EMPTY) },
                Instruction::Byte(byte) | Instruction::Balanced(byte, _) => Need::one_of(ByteSet::of(&[byte])),
                Instruction::Literal(ref bytes) => Need::one_of(ByteSet::of(&bytes[..1])),
                Instruction::Set(set) => Need::one_of(set),
                Instruction::Frontier(set) => {
                    Need { bytes: set & next.bytes, end: next.end && set.contains(0), certain: false }
                }
                Instruction::Optional { set, ref mut settled } => {
                    *settled = next.certain || !overlaps(set);
                    next.after_any_of(set)
                }
                Instruction::Greedy { ref mut run, least, ref mut follow } => {
                    *run = Scanner::new(run.stops);
                    let set = !run.stops;
                    *follow = (!next.certain && overlaps(set)).then_some(next.bytes);
                    if least == 0 { next.after_any_of(set) } else { Need::one_of(set) }
                }
                Instruction::Lazy { set, ref mut run } => {
                    if overlaps(set) {
                        *run = Scanner::new(!set | next.bytes);
                    } else {
                        *instruction = Instruction::Greedy { run: Scanner::new(!set), least: 0, follow: None };
                    }
                    next.after_any_of(set)
                }
            };
        }
        next
    }

    fn plan_search(&mut self, need: Need) {
        let first = self.code.iter().find(|instruction| !matches!(instruction, Instruction::Save(_)));
        let is_alone = matches!(self.code[..], [_, Instruction::Accept]);
        self.start = match first {
            Some(Instruction::Byte(_) | Instruction::Set(_)) if is_alone => {
                Start::Certain(Scanner::new(need.bytes), None)
            }
            Some(Instruction::Greedy { run, least: 1, .. }) if is_alone => {
                Start::Certain(Scanner::new(need.bytes), Some(run.clone()))
            }
            Some(Instruction::Literal(prefix)) => Start::Prefix(Box::new(Finder::new(prefix).into_owned())),
            _ if need.bytes == ByteSet::ALL => Start::Anywhere,
            _ => Start::Byte(Scanner::new(need.bytes)),
        };
        // A back reference makes the rest of the pattern depend on where the attempt started.
        if !self.code.iter().any(|instruction| matches!(instruction, Instruction::BackReference(_))) {
            self.leading_run = match first {
                Some(Instruction::Greedy { run, .. }) => Some(run.clone()),
                Some(Instruction::Lazy { set, .. }) => Some(Scanner::new(!*set)),
                _ => None,
            };
        }
    }
}

pub(super) fn has_anchor(source: &[u8], may_anchor: bool) -> bool {
    may_anchor && source.starts_with(b"^")
}

impl Instruction {
    /// Whether passing it can count towards the depth limit.
    fn deepens(&self) -> bool {
        matches!(self, Self::Greedy { .. } | Self::Lazy { .. } | Self::Optional { .. } | Self::Save(_))
    }
}
