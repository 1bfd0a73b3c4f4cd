//! Which functions, variables, loops and items of a new version are which of the old.
//!
//! Each kind is paired in passes, from the strongest evidence to the weakest. What no pass can tell apart stays single.

use foldhash::{HashMap, HashSet};

use super::Version;
use super::outline::{EXPORT, FunctionOutline, Item, LoopOutline, Place, Target, mix};
use super::pairing::{Pairs, Ties};
use crate::syntax::FunctionId;

pub(super) struct Matching {
    pub functions: Pairs,
    /// The upvalues of the roots.
    pub variables: Pairs,
    pub items: Pairs,
    /// By new item: whether it has no partner, or differs from it in more than the bodies of its functions.
    pub is_edited: Vec<bool>,
    /// The new functions and variables that could each be one of several old ones, or share one with another.
    pub ambiguous_functions: HashSet<FunctionId>,
    pub ambiguous_variables: Vec<usize>,
}

impl Matching {
    pub fn new(old: &Version, new: &Version) -> Self {
        let (functions, ambiguous_functions) = match_functions(old, new);
        let (variables, ambiguous_variables) = match_variables(old, new);
        let (mut items, is_edited) = match_items(&old.outline.items, &new.outline.items, &functions, &variables);
        match_edited_loops(old, new, &mut items);
        Self { functions, variables, items, is_edited, ambiguous_functions, ambiguous_variables }
    }

    /// An old place in the terms of the new version, unless its variable has gone.
    pub fn new_place(&self, old: Place) -> Option<Place> {
        Some(Place { variable: self.variables.new_of[usize::from(old.variable)]? as u16, ..old })
    }
}

/// What is known of a function, given its position among those that have its label.
type Evidence = fn(&FunctionOutline, usize) -> u64;

const FUNCTION_PASSES: [(Ties, Evidence); 7] = [
    (Ties::Refuse, |function, position| mix(function.whole, (function.surroundings, position))),
    (Ties::InOrder, |function, _| mix(function.whole, function.surroundings)),
    (Ties::InOrder, |function, _| function.whole),
    (Ties::Refuse, |function, _| mix(function.surroundings, (function.parameters, function.statement))),
    (Ties::Refuse, |function, _| mix(function.surroundings, function.parameters)),
    (Ties::Refuse, |function, _| function.surroundings),
    (Ties::Refuse, |_, _| 0),
];

/// Functions pair up only if they have one label and their parents are a pair.
fn match_functions(old: &Version, new: &Version) -> (Pairs, HashSet<FunctionId>) {
    let mut pairs = Pairs::new(old.outline.functions.len(), new.outline.functions.len());
    let mut ambiguous = HashSet::default();
    pairs.join(old.tree.root().index(), new.tree.root().index());
    // A parent ends after its children, so it comes first here.
    for (parent, outline) in new.outline.functions.iter().enumerate().rev() {
        let Some(old_parent) = pairs.old_of[parent].filter(|_| !outline.children.is_empty()) else { continue };
        let (mut olds, mut news) = (children_of(old, old_parent), children_of(new, parent));
        for (ties, evidence) in FUNCTION_PASSES {
            pairs.pass(ties, with_keys(&olds, evidence), with_keys(&news, evidence));
            olds.retain(|child| pairs.new_of[child.0].is_none());
            news.retain(|child| pairs.old_of[child.0].is_none());
        }
        let contested: HashSet<&str> = olds.iter().map(|child| &*child.1.label).collect();
        let rivals = news.iter().filter(|child| contested.contains(&*child.1.label));
        ambiguous.extend(rivals.map(|child| FunctionId(child.0 as u32)));
    }
    (pairs, ambiguous)
}

/// A function's index and outline, and its position among the siblings that have its label.
type Child<'a> = (usize, &'a FunctionOutline, usize);

fn children_of(version: &Version, parent: usize) -> Vec<Child<'_>> {
    let (functions, mut counts) = (&version.outline.functions, HashMap::<&str, usize>::default());
    let children = functions[parent].children.iter().map(|child| {
        let outline = &functions[child.index()];
        (child.index(), outline, *counts.entry(&outline.label).and_modify(|count| *count += 1).or_default())
    });
    children.collect()
}

fn with_keys<'a>(children: &[Child<'a>], evidence: Evidence) -> impl Iterator<Item = (usize, (&'a str, u64))> {
    children.iter().map(move |&(index, outline, position)| (index, (&*outline.label, evidence(outline, position))))
}

/// What tells variables of one name apart.
#[derive(Clone, Copy, Default)]
struct Variable<'a> {
    name: &'a [u8],
    /// The label of the first function that captures it.
    user: Option<&'a str>,
    initial: Option<u64>,
}

fn variables_of(version: &Version) -> Vec<Variable<'_>> {
    let (tree, scopes, functions) = (&version.tree, &version.code.scopes, &version.outline.functions);
    let names =
        scopes.upvalues[tree.root().index()].iter().map(|captured| &*tree.symbols[tree[captured.variable].name]);
    let mut variables: Vec<_> = names.map(|name| Variable { name, ..Variable::default() }).collect();
    for child in &functions[tree.root().index()].children {
        for index in scopes.upvalues[child.index()].iter().filter_map(|captured| captured.outer_index) {
            variables[usize::from(index)].user.get_or_insert(&functions[child.index()].label);
        }
    }
    for item in &version.outline.items {
        if let Some(definition) = item.definition.as_ref().filter(|it| matches!(it.target, Target::Variable)) {
            variables[usize::from(definition.place.variable)].initial.get_or_insert(item.digest.hash);
        }
    }
    variables
}

fn match_variables(old: &Version, new: &Version) -> (Pairs, Vec<usize>) {
    let (olds, news) = (variables_of(old), variables_of(new));
    let mut pairs = Pairs::new(olds.len(), news.len());
    (0..=usize::from(EXPORT)).for_each(|index| pairs.join(index, index));
    type Evidence = fn(&Variable) -> u64;
    let passes: [(Ties, Evidence); 4] = [
        (Ties::InOrder, |variable| mix(0, (variable.user, variable.initial))),
        (Ties::Refuse, |variable| mix(0, variable.user)),
        (Ties::Refuse, |variable| mix(0, variable.initial)),
        (Ties::Refuse, |_| 0),
    ];
    for (ties, evidence) in passes {
        let [olds, news] = [&olds, &news].map(|all| all.iter().map(|it| (it.name, evidence(it))).enumerate());
        pairs.pass(ties, olds, news);
    }
    let single = olds.iter().zip(&pairs.new_of).filter(|(_, partner)| partner.is_none());
    let contested: HashSet<&[u8]> = single.map(|(variable, _)| variable.name).collect();
    let ambiguous =
        (0..news.len()).filter(|&index| pairs.old_of[index].is_none() && contested.contains(news[index].name));
    let ambiguous = ambiguous.collect();
    (pairs, ambiguous)
}

/// Items are the same if their code is, and their functions are pairs. Definitions of one place pair up even if they differ.
fn match_items(old: &[Item], new: &[Item], functions: &Pairs, variables: &Pairs) -> (Pairs, Vec<bool>) {
    // Keys are in the terms of the new version.
    let old_keys = old.iter().map(|item| {
        let place =
            item.definition.as_ref().map(|it| (variables.new_of[usize::from(it.place.variable)], it.place.keys));
        let partners = item.digest.functions.iter().map(|function| functions.new_of[function.index()]);
        (place, partners.fold(item.digest.hash, mix))
    });
    let new_keys = new.iter().map(|item| {
        let place = item.definition.as_ref().map(|it| (Some(usize::from(it.place.variable)), it.place.keys));
        (place, item.digest.functions.iter().map(|function| Some(function.index())).fold(item.digest.hash, mix))
    });
    let (old_keys, new_keys): (Vec<_>, Vec<_>) = (old_keys.collect(), new_keys.collect());
    let mut pairs = Pairs::new(old.len(), new.len());
    pairs.pass(Ties::InOrder, old_keys.iter().enumerate(), new_keys.iter().enumerate());
    let is_edited = pairs.old_of.iter().map(Option::is_none).collect();
    let [old_places, new_places] =
        [&old_keys, &new_keys].map(|keys| keys.iter().enumerate().filter_map(|(index, key)| Some((index, key.0?))));
    pairs.pass(Ties::InOrder, old_places, new_places);
    (pairs, is_edited)
}

/// Pairs the edited effects that hold one loop, since the main chunk may be running it.
fn match_edited_loops(old: &Version, new: &Version, items: &mut Pairs) {
    let loops = match_loops(&old.outline.root().loops, &new.outline.root().loops);
    let holder = |number| new.outline.items.partition_point(|item| item.loops.end <= number);
    for (index, item) in old.outline.items.iter().enumerate() {
        if let Some(partner) = item.loops.clone().find_map(|number| loops.new_of[number]).map(holder)
            && items.new_of[index].is_none()
            && items.old_of[partner].is_none()
        {
            items.join(index, partner);
        }
    }
}

/// Pairs the loops of two revisions of a function. A pair is of one kind.
pub(super) fn match_loops(old: &[LoopOutline], new: &[LoopOutline]) -> Pairs {
    type Evidence = fn(&LoopOutline) -> u64;
    let passes: [(Ties, Evidence); 7] = [
        (Ties::Balanced, |it| mix(it.whole, it.depth)),
        (Ties::Refuse, |it| it.whole),
        (Ties::Balanced, |it| mix(it.head, it.depth)),
        (Ties::Refuse, |it| mix(it.head, it.first_statement)),
        (Ties::Refuse, |it| mix(it.head, it.last_statement)),
        (Ties::Refuse, |it| it.head),
        (Ties::Balanced, |it| it.depth.into()),
    ];
    let mut pairs = Pairs::new(old.len(), new.len());
    for (ties, evidence) in passes {
        let [old, new] = [old, new].map(|all| all.iter().map(|it| (it.kind, evidence(it))).enumerate());
        pairs.pass(ties, old, new);
    }
    pairs
}
