"""Any text as LaTeX that prints it. No text can run a command, and none stops a document from compiling."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

from harness.core.text import one_line, tidy

# How LaTeX writes each character without any package, and about how wide the character is.

_T1 = r"{{\fontencoding{{T1}}\selectfont{}}}"
"""LaTeX's first font encoding lacks some letters, which its second one has."""

_GREEK = (
    "α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta ϑ vartheta ι iota κ kappa λ lambda "
    "μ mu µ mu ν nu ξ xi π pi ρ rho σ sigma ς varsigma τ tau υ upsilon φ varphi ϕ phi χ chi ψ psi ω omega Γ Gamma "
    "Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega"
)
_SIGNS = (
    "≈ approx ≥ geq ≤ leq ≠ neq ≡ equiv ∼ sim ≪ ll ≫ gg × times ÷ div ± pm ∓ mp · cdot ⋅ cdot → rightarrow "
    "← leftarrow ↔ leftrightarrow ↑ uparrow ↓ downarrow ⇒ Rightarrow ∞ infty ∈ in ∑ Sigma ∆ Delta √ surd ∂ partial "
    "∩ cap ∪ cup ∅ emptyset ¬ neg ⟨ langle ⟩ rangle ∗ ast ⋆ star • bullet ℓ ell"
)
_WORDS = (
    "\\ textbackslash ~ textasciitilde ^ textasciicircum < textless > textgreater "
    "† dag ‡ ddag § S ¶ P … dots © copyright ® textregistered ™ texttrademark ° textdegree £ pounds € texteuro "
    "¥ textyen ¢ textcent ¡ textexclamdown ¿ textquestiondown ß ss æ ae Æ AE œ oe Œ OE ø o Ø O ł l Ł L ı i "
    "½ textonehalf ¼ textonequarter ¾ textthreequarters "
    "– textendash — textemdash ‘ textquoteleft ’ textquoteright “ textquotedblleft ” textquotedblright"
)
_T1_WORDS = (
    '" textquotedbl « guillemotleft » guillemotright ‹ guilsinglleft › guilsinglright „ quotedblbase '
    "‚ quotesinglbase þ th Þ TH ð dh Ð DH đ dj Đ DJ"
)


def _pairs(table: str) -> dict[str, str]:
    words = table.split()
    return dict(zip(words[::2], words[1::2], strict=True))


_MATH = {character: f"\\{name}" for character, name in _pairs(f"{_GREEK} {_SIGNS}").items()} | {"ο": "o", "−": "-"}
_KNOWN = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After the end of a row, LaTeX would take a bracket or a star for an option.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"\\{name}{{}}" for character, name in _pairs(_WORDS).items()},
    **{character: _T1.format(f"\\{name}") for character, name in _pairs(_T1_WORDS).items()},
    **{character: f"${{{math}}}$" for character, math in _MATH.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ‐‑", "ABEZHIKMNOPTX--", strict=True)),
    **{character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{"−": "$-$", "|": "$|$", "`": r"\`{}", "⁻": "$^-$", "′": "$'$", "ﬁ": "fi", "ﬂ": "fl"},
}
_ABOVE = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv", strict=True))
_BELOW = {"\u0323": "d", "\u0326": "textcommabelow", "\u0327": "c", "\u0328": "k", "\u0331": "b"}
_MATH_ACCENTS = {"\u0301": "acute", "\u0308": "ddot"}

_WIDTHS = {
    0.29: "il.,:;'![]|‘’",
    0.34: "fj -",
    0.40: "rstI()",
    0.46: "cez?†‡",
    0.51: '⁰¹²³⁴⁵⁶⁷⁸⁹0123456789ago/*$"_“”–J{}\\~^`',
    0.57: "kqvxybdhnpuS",
    0.70: "BEFLPZ",
    0.79: "wACDGHKNOQRTUVXY&+=<>−⁻≈≥≤×±",
    0.94: "mM%#@",
}
_WIDTH_OF = {character: width for width, characters in _WIDTHS.items() for character in characters}
_WIDEST = 1.05
PROSE_WIDTH = 9.0
"""In ems, the widest stretch without a break that a justified column of ACL's width can always take."""

_MINUS = re.compile(r"(?<![^\s(\[,;=<>≈≤≥:])-(?=[$.]?\d)")
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_PIECE = re.compile(r".+?(?:[-/_|:=@,\\]+|\.(?!\d)|$)")
_CHINESE = re.compile("[\u3001-\u30ff\u3400-\u9fff\uff01-\uffef]")
_CHINESE_FONTS = {"gb2312": "gbsn", "big5": "bsmi"}
"""The fonts of the package CJKutf8, by the set of characters that each has."""

_OTHER_SCRIPT = [
    "% Some characters need xelatex or lualatex, and a main font that has them.",
    "% Otherwise a box stands in for each, and LaTeX warns.",
    r"\providecommand{\nchStandIn}[2]{{\setlength{\fboxsep}{1pt}\fbox{#2}}%",
    r"  \GenericWarning{}{LaTeX Warning: This document has no font for \detokenize{#1}, so a box stands in}}",
    r"\providecommand{\nchChar}[1]{\ifdefined\Umathcode",
    r"  \iffontchar\font`#1 #1\else\nchStandIn{#1}{?}\fi\else\nchStandIn{#1}{?}\fi}",
]
_CHINESE_SCRIPT = [
    r"% For Chinese, it is enough to add \usepackage{CJKutf8} for pdflatex, or \usepackage{xeCJK} for xelatex.",
    r"\providecommand{\nchChinese}[3]{\ifdefined\Umathcode",
    r"  \ifdefined\xeCJKsetup#2\else\ifdefined\ltjsetparameter#2\else",
    r"  \expandafter\let\expandafter\nchEach\csname @tfor\endcsname",
    r"  \nchEach\nchOne:=#2\do{\expandafter\nchChar\expandafter{\nchOne}}\fi\fi",
    r"  \else\ifdefined\CJK",
    r"  \IfFileExists{c70#1.fd}{\mbox{\begin{CJK}{UTF8}{#1}#2\end{CJK}}}{\nchStandIn{#2}{#3}}%",
    r"  \else\nchStandIn{#2}{#3}\fi\fi}",
]


def tex(text: str, room: float = PROSE_WIDTH) -> str:
    """A word that is wider than `room`, in ems, gets places where a line can break."""
    return " ".join(r"\allowbreak{}".join(map(_escaped, pieces(word, room))) for word in cleaned(text).split())


def cleaned(text: str) -> str:
    """The text as it is printed: on one line, with its control characters spelled out and with true minus signs."""
    return _MINUS.sub("−", _line(text))


def portable(text: str) -> str:
    """For text that LaTeX copies to places where our own commands are unknown. It has ? for what would need them."""
    spelled = (spelling(character) or "?" for character in cleaned(text))
    return "".join("?" if r"\ooalign" in each else each for each in spelled)


def _line(text: str) -> str:
    """LuaTeX stops at the character that replaces broken ones, even in a comment."""
    return tidy(one_line(text)).replace("\ufffd", "?")


def pieces(word: str, room: float) -> list[str]:
    """The word in parts that are no wider than `room`. It is cut after its punctuation, if that is enough."""
    if width(word) <= room:
        return [word]
    parts = ([piece] if width(piece) <= room else re.findall(".{1,3}", piece) for piece in _PIECE.findall(word))
    return [part for each in parts for part in each]


def spelling(character: str) -> str | None:
    """The character in LaTeX, or None if it needs a font that a document may not have."""
    if character in _KNOWN or character.isascii():
        return _KNOWN.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if marks and base.isalpha() and base in _MATH and set(marks) <= _MATH_ACCENTS.keys():
        return "$" + "".join(f"\\{_MATH_ACCENTS[mark]}{{" for mark in marks) + _MATH[base] + "}" * len(marks) + "$"
    base = _KNOWN.get(base, base)
    if marks and base.isascii() and base.isalpha() and set(marks) <= _ABOVE.keys() | _BELOW.keys():
        return _accented(base, marks)
    return None


def _accented(letter: str, marks: list[str]) -> str:
    above = [_ABOVE[mark] for mark in marks if mark in _ABOVE]
    written = r"\i" if letter == "i" and above else letter
    for accent in (*above[:1], *(_BELOW[mark] for mark in marks if mark in _BELOW)):
        written = f"\\{accent}{{{written}}}"
    for accent in above[1:]:  # LaTeX cannot put one accent on another, as Pinyin and Vietnamese do.
        second = rf"\raise{1.0 if letter.isupper() else 0.5}ex\hbox{{\{accent}{{}}}}"
        written = rf"\leavevmode\ooalign{{{written}\cr\hidewidth{second}\hidewidth}}"
    is_rare = "\u0328" in marks or ("\u0327" in marks and (above or letter not in "cCsS"))
    return _T1.format(written) if is_rare else f"{{{written}}}"


def width(text: str) -> float:
    """In ems. It is enough for Times and for Computer Modern, which is the wider of the two."""
    return sum(_WIDTH_OF.get(character) or _rare_width(character) for character in text)


def _rare_width(character: str) -> float:
    base = unicodedata.normalize("NFD", character)[0]
    return _WIDTH_OF.get(base, 0.7 if base in _MATH and base.islower() else _WIDEST)


def _escaped(word: str) -> str:
    parts = []
    for font, group in groupby(word, _chinese_font):
        run = "".join(group)
        if font:
            parts.append(rf"\nchChinese{{{font}}}{{{run}}}{{{'?' * len(run)}}}")
        else:
            parts += [spelling(character) or rf"\nchChar{{{character}}}" for character in run]
    return _LIGATURE.sub(r"\1\\kern0pt", "".join(parts))


def _chinese_font(character: str) -> str:
    """It is empty for a character that is not Chinese, and "none" for one that neither font has."""
    if character.isascii() or not _CHINESE.match(character):
        return ""
    return next((font for codec, font in _CHINESE_FONTS.items() if character.encode(codec, "ignore")), "none")


def opening(source: str, comments: Iterable[str] = ()) -> list[str]:
    """The lines before this source: comments, and the definitions of the commands that `tex` has put into it."""
    lines = [f"% {_line(text)}" for text in comments]
    if r"\nchChinese{" in source:
        return [*lines, *_OTHER_SCRIPT, *_CHINESE_SCRIPT]
    return [*lines, *_OTHER_SCRIPT] if r"\nchChar{" in source else lines
