//! References to Kafka's config providers: `${PROVIDER:KEY}` and `${PROVIDER:PATH:KEY}`.

/// It has no `Debug`, since a password can look like one.
pub struct Reference<'a> {
    pub provider: &'a str,
    /// Empty if there is none.
    pub path: &'a str,
    pub key: &'a str,
}

/// Replaces each reference for which `look_up` has a value. As in Kafka, a value is not searched for more.
pub fn replace<E>(
    text: &str,
    mut look_up: impl FnMut(Reference<'_>) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut replaced = String::new();
    for piece in text.split_inclusive('}') {
        let found = piece.strip_suffix('}').and_then(|piece| piece.split_once("${")).and_then(|(before, inside)| {
            let (provider, rest) = inside.split_once(':')?;
            let (path, key) = rest.split_once(':').unwrap_or(("", rest));
            Some((before, Reference { provider, path, key }))
        });
        match found {
            Some((before, reference)) => match look_up(reference)? {
                Some(value) => replaced.extend([before, &value]),
                None => replaced.push_str(piece),
            },
            None => replaced.push_str(piece),
        }
    }
    Ok(replaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_replaced_once_and_all_else_is_kept() {
        let show = |it: Reference<'_>| Ok::<_, ()>((it.provider == "p").then(|| format!("<{}|{}>", it.path, it.key)));
        for (text, expected) in [
            ("a ${p:k} b ${p:/d:k:l}}", "a <|k> b </d|k:l>}"),
            ("${q:k} ${p} $p:k} ${p:k", "${q:k} ${p} $p:k} ${p:k"),
            ("${p:${p:k}}", "<${p|k>}"),
        ] {
            assert_eq!(replace(text, show).unwrap(), expected);
        }
    }
}
