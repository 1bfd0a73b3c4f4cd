//! The kinds of token, and how each is spelled.

use super::{Literal, Offset};

macro_rules! tokens {
    (keywords { $($keyword:ident $word:literal)* } others { $($other:ident $text:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Token {
            $($keyword,)*
            $($other,)*
        }

        impl Token {
            #[inline]
            pub(super) fn keyword(word: &[u8]) -> Option<Self> {
                match word {
                    $($word => Some(Self::$keyword),)*
                    _ => None,
                }
            }

            fn spelling(self) -> &'static [u8] {
                match self {
                    $(Self::$keyword => $word,)*
                    $(Self::$other => $text,)*
                }
            }
        }
    };
}

tokens! {
    keywords {
        And b"and" Break b"break" Do b"do" Else b"else" Elseif b"elseif" EndKeyword b"end" False b"false" For b"for"
        Function b"function" Goto b"goto" If b"if" In b"in" Local b"local" Nil b"nil" Not b"not" Or b"or"
        Repeat b"repeat" Return b"return" Then b"then" True b"true" Until b"until" While b"while"
    }
    others {
        Plus b"+" Minus b"-" Star b"*" Slash b"/" DoubleSlash b"//" Percent b"%" Caret b"^" Hash b"#"
        Ampersand b"&" Tilde b"~" Bar b"|" ShiftLeft b"<<" ShiftRight b">>"
        Equal b"==" NotEqual b"~=" Less b"<" LessEqual b"<=" Greater b">" GreaterEqual b">=" Assign b"="
        OpenParen b"(" CloseParen b")" OpenBrace b"{" CloseBrace b"}" OpenBracket b"[" CloseBracket b"]"
        Semicolon b";" Colon b":" DoubleColon b"::" Comma b"," Dot b"." Concat b".." Ellipsis b"..."
        Name b"<name>" String b"<string>" Number b"<number>" Stray b"<symbol>" End b"<eof>"
    }
}

impl Token {
    /// How a message names this kind of token.
    pub(super) fn describe(self) -> String {
        let spelling = String::from_utf8_lossy(self.spelling());
        match self {
            Self::Name | Self::String | Self::Number | Self::Stray | Self::End => spelling.into_owned(),
            _ => format!("'{spelling}'"),
        }
    }
}

/// A token as it occurs in the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lexeme {
    pub token: Token,
    /// The value of a number or a string, or the spelling of a name.
    pub value: Literal,
    pub start: Offset,
    pub end: Offset,
}
