//! Guesses what a mistyped key was meant to be.

/// Of Jaro and Winkler's similarity. Below it, a suggestion is a wild guess.
const LEAST_LIKENESS: f64 = 0.8;

/// The name that a mistyped one was probably meant to be.
pub fn likeliest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = known.into_iter().map(|known| (strsim::jaro_winkler(typed, known), known));
    likeness.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 >= LEAST_LIKENESS).map(|best| best.1)
}
