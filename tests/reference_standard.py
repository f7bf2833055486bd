"""The rules of docs/terms.md for text without markup, a character at a time.

Of the languages, it has Turkish, Italian and Russian.
"""

import functools
import itertools
import string
import unicodedata

ALNUM = set(string.ascii_letters + string.digits)
DOMAIN = ALNUM | set("_-")
ENDINGS = ["com", "org", "net", "edu", "gov", "info", "io", "co", "ly", "me", "be", "gl", "tv"]
ENDINGS += ["de", "uk", "fr", "ru"]
FRENCH = [*"cdjlmnst", "qu", "jusqu", "lorsqu", "puisqu", "quoiqu"]
ITALIAN = [*FRENCH, "all", "dall", "dell", "nell", "sull", "coll", "quell", "quest", "un", "anch"]
ITALIAN += ["senz", "tutt", "com", "dov", "cos", "v"]


def code_points(ranges):
    bounds = [[int(point, 16) for point in span.split("-")] for span in ranges.split()]
    return {chr(point) for span in bounds for point in range(span[0], span[-1] + 1)}


PICTURES = code_points(
    "231a-231b 23e9-23f3 23f8-23fa 2600-2767 2795-2797 27a1 27b0 27bf 2b05-2b07 2b1b-2b1c 2b50 2b55"
    " 1f004 1f0cf 1f170-1f171 1f17e-1f17f 1f18e 1f191-1f19a 1f300-1f64f 1f680-1f6ff 1f7e0-1f7ff"
    " 1f90c-1f9ff 1fa70-1faff"
)
MODIFIERS = code_points("fe0e-fe0f 1f3fb-1f3ff e0020-e007f")
FLAG_LETTERS = code_points("1f1e6-1f1ff")
HEBREW = code_points("5d0-5ea")
OPTIONAL_MARKS = {"\u0640"} | {
    char for char in code_points("591-5c7 610-6ff") if unicodedata.category(char) == "Mn"
}
IN_LINKS = code_points("21-7e a1-1fff") - set('"<>\u1680')
IN_MAILBOX = ALNUM | set("_.+%-") | code_points("c0-52f")

# Version 2
LATIN_IN_LINKS = code_points("21-7e c0-36f 1e00-1eff") - set('"<>?[]|')
OTHERS_IN_LINKS = code_points("370-60b 620-dff 10a0-10ff 1200-167f 1f00-1fff") - set("۔।॥")
SMALL = set(string.ascii_lowercase)
LATIN = SMALL | code_points("df-24f")
AS_WRITTEN = code_points(
    "aa b2-b3 b9-ba bc-be 2b0-2b8 2e0-2e4 587 675-678 e33 eb3 edc-edd 10fc 1d2c-1d61 1d78"
    " 1d9b-1dbf 2070-2071 2074-2079 207f 2150-215e 2189 2d6f 3131-3163 3165-318e"
)
LIST_LABELS = code_points("2460-2473 2488-249b 24ea 3251-325f 32b1-32bf")
HALF_WIDTH_KOREAN = {
    unicodedata.lookup("HALFWIDTH " + unicodedata.name(char)): char
    for char in code_points("3131-3163")
}
JOINERS = {"\u200c", "\u200d"}
ARABIC = code_points("620-64a 66e-6d3 6d5")
CONNECTING = code_points(
    "626 628 62a-62e 633-63f 641-647 649-64a 678-687 69a-6bf 6c1-6c2 6cc 6ce 6d0-6d1"
)
SINHALA_CONSONANTS = code_points("d9a-dc6")
SAME_LETTERS = {
    "٫": ".", "٬": ",", "װ": "וו", "ױ": "וי", "ײ": "יי", "ണ്\u200d": "ൺ", "ന്\u200d": "ൻ",
    "ര്\u200d": "ർ", "ല്\u200d": "ൽ", "ള്\u200d": "ൾ", "ക്\u200d": "ൿ", "ত্\u200d": "ৎ",
    "र्\u200d": "ऱ्",
}  # fmt: skip


def end_of(allowed, text, at):
    while text[at : at + 1] in allowed:
        at += 1
    return at


def labels_end(allowed, text, at):
    """Where each label of a host's name ends, after its full stop."""
    while (end := end_of(allowed, text, at)) > at and text.startswith(".", end):
        yield (at := end + 1)


def starts_link(text, at):
    rest = "".join(char.lower() if char in ALNUM else char for char in text[at : at + 20])
    before = text[max(at - 1, 0) : at]
    scheme = rest[: end_of(ALNUM | {"+"}, rest, 0)]
    has_scheme = 2 <= len(scheme) <= 16 and scheme[0].isalpha() and rest.startswith(scheme + "://")
    if has_scheme and scheme in ("http", "https"):
        return True
    if before not in ALNUM and (has_scheme or rest.startswith("www.")):
        return True
    return before not in DOMAIN | {"."} and any(
        text.startswith(ending + "/", end)
        for end in labels_end(ALNUM | {"-"}, text, at)
        for ending in ENDINGS
    )


def end_of_link_text(text, at):
    while True:
        char = text[at : at + 1]
        if char not in LATIN_IN_LINKS and (char not in OTHERS_IN_LINKS or text[at - 1] in ALNUM):
            return at
        at += 1


def end_of_link(text, start):
    """In version 2."""
    at = end_of_link_text(text, start)
    is_host = text[start:at].endswith("://") and text[start:at].count("/") == 2
    if is_host and not text.lower().startswith("www.", start) and text.startswith("[", at):
        end = end_of(set(string.hexdigits + ":."), text, at + 1)
        if end > at + 1 and text.startswith("]", end):
            at = end_of_link_text(text, end + 1)
    if not text.startswith("?", at):
        return at
    while True:
        if text.startswith("[", at) and text.startswith("]", end_of_link_text(text, at + 1)):
            at = end_of_link_text(text, at + 1)
        elif not text.startswith(("?", "|"), at):
            return at
        at = end_of_link_text(text, at + 1)


def link(text, at, version):
    if text[at] in ALNUM | {"-"} and starts_link(text, at):
        return end_of(IN_LINKS, text, at) if version == 1 else end_of_link(text, at), " "


def address(text, at):
    for prefix in "mailto:", "@", "":
        start = at + len(prefix)
        if text[at:start].lower() != prefix or (not prefix and at and text[at - 1] in IN_MAILBOX):
            continue
        sign = end_of(IN_MAILBOX, text, start)
        if sign > start and text.startswith("@", sign):
            for label in reversed(list(labels_end(DOMAIN, text, sign + 1))):
                if (end := end_of(set(string.ascii_letters), text, label)) >= label + 2:
                    return end, f" {text[at:sign]} " if prefix == "@" else " "


def sentence_end(text, at):
    if (
        text[at] != "."
        or len(word := text[at + 1 : end_of(set(string.ascii_letters), text, at + 1)]) < 2
    ):
        return None
    if word[0].isupper() and word[1].islower() and word != "Net":
        return at + 1, " "


def emoji(text, at):
    end = at
    if text[at] in FLAG_LETTERS:
        end = min(end_of(FLAG_LETTERS, text, at), at + 2)
    elif text[at] in PICTURES:
        end = end_of(MODIFIERS, text, at + 1)
        while text.startswith("\u200d", end) and text[end + 1 : end + 2] in PICTURES:
            end = end_of(MODIFIERS, text, end + 2)
    elif text[at] in "0123456789#*":
        for keycap in "\u20e3", "\ufe0f\u20e3":
            if text.startswith(keycap, at + 1):
                end = at + 1 + len(keycap)
    if end > at:
        return end, [text[at:end].replace("\ufe0e", "").replace("\ufe0f", "")]


def apply(rule, text):
    """Each character, or what the rule puts in place of those that it matches."""
    at = 0
    while at < len(text):
        at, piece = rule(text, at) or (at + 1, text[at])
        yield piece


def lowercase(text):
    text = unicodedata.normalize("NFKC", text.translate(str.maketrans("™℠´", "  '")))
    text = "".join(char.lower() for char in text).replace("i\u0307", "i").replace("ı\u0307", "i")
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("‘’׳״", "'''\""))
    return "".join(char for char in text if char not in OPTIONAL_MARKS)


@functools.cache
def instead_of_nfkc(char):
    if char in "№\u3164\uffa0":
        return " "
    if char in LIST_LABELS:
        return f" {unicodedata.normalize('NFKC', char)} "
    return char if char in AS_WRITTEN else HALF_WIDTH_KOREAN.get(char)


def usual_character(char):
    if unicodedata.category(char) == "Nd":
        return str(int(char))
    return char.upper() if unicodedata.name(char, "").startswith("CHEROKEE") else char


def joiner(text, at):
    if text[at] in JOINERS:
        end = end_of(JOINERS, text, at)
        before, after = text[at - 1 : at], text[end : end + 1]
        is_persian = text[at] == "\u200c" and before in CONNECTING and after in ARABIC
        is_sinhala = text[at] == "\u200d" and before == "\u0dca" and after in SINHALA_CONSONANTS
        return end, text[at] if is_persian or is_sinhala else ""


def split_vowel(text, at):
    for ring, tones, stem, vowel in ("\u0e4d", "่้๊๋", "า", "ำ"), ("\u0ecd", "່້໊໋", "າ", "ຳ"):
        for tone in "", *tones:
            if text.startswith(ring + tone + stem, at):
                return at + 2 + len(tone), tone + vowel


def normalize(text, kind, version):
    if version == 1:
        return lowercase("".join(char for char in text if kind(char) != "invisible"))
    visible = [char for char in text if kind(char) != "invisible" or char in JOINERS]
    text = ""
    for is_exempt, run in itertools.groupby(visible, lambda char: bool(instead_of_nfkc(char))):
        piece = "".join(run)
        text += "".join(map(instead_of_nfkc, piece)) if is_exempt else lowercase(piece)
    text = "".join(map(usual_character, text))
    for old, new in SAME_LETTERS.items():
        text = text.replace(old, new)
    text = "".join(apply(joiner, text))
    return "".join(apply(split_vowel, text))


def is_inside_word(text, at):
    """In version 2."""
    if text[at] == "·":
        return text[at - 1 : at + 2] == "l·l"
    if text[at] != "&":
        return text[at] in JOINERS
    start = len(text[:at].rstrip(string.ascii_lowercase))
    end = end_of(SMALL, text, at + 1)
    return (
        1 <= at - start <= 3
        and 1 <= end - at - 1 <= 2
        and text[start - 1 : start] not in LATIN | set(string.digits)
        and text[end : end + 1] not in LATIN | {"="}
    )


def word_end(text, kinds, at, in_tag):
    last = None
    while True:
        char, here, after = text[at : at + 1], kinds[at], kinds[at + 1 : at + 5]
        if here in ("letter", "digit") or (in_tag and here == "alone"):
            last = here
        elif here != "mark" and not (
            (char == "'" and last == after[0] == "letter")
            or (char == '"' and {text[at - 1], text[at + 1 : at + 2]} <= HEBREW)
            or (char in (".", "_") and {last, after[0]} <= {"letter", "digit"})
            or (char == "," and {last, *after[:3]} == {"digit"} and after[3] != "digit")
        ):
            return at
        at += 1


def split(text, kind, elisions, version):
    kinds = [kind(char) for char in text] + ["other"] * 5
    for at in range(len(text)):
        if version == 2 and is_inside_word(text, at):
            kinds[at] = "mark"
    at = 0
    while at < len(text):
        here, end = kinds[at], at + 1
        is_free = kinds[at - 1] not in ("letter", "digit", "mark")
        if here == "alone":
            while kinds[end] == "mark":
                end += 1
        elif text[at] in "#@" and is_free and kinds[end] in ("letter", "alone"):
            end = word_end(text, kinds, end, in_tag=True)
        elif here in ("letter", "digit"):
            end = word_end(text, kinds, at, in_tag=False)
            if kinds[end - 1] == "letter" and text[end - 1] not in HEBREW:
                if text.startswith("++", end) and not text.startswith("+++", end):
                    end += 2
                elif end == at + 1 and text.startswith("#", end) and kinds[end + 1] != "letter":
                    end += 1
        else:
            at += 1
            continue
        word = text[at:end]
        head, _, rest = word.partition("'")
        while head in elisions and rest.startswith(tuple("aeiouyhàâäæèéêëìíîïòóôöœùúûü")):
            yield head
            word = rest
            head, _, rest = word.partition("'")
        before = text[max(end - 5, 0) : end - 3] if word == "net" else ""
        if before.endswith(".") and before != "..":
            word = ".net"
        yield word[:-1] + "ς" if len(word) > 1 and word.endswith("σ") else word
        at = end


def terms(text, kind, language, version):
    if language in ("tr", "az"):
        text = text.translate(str.maketrans("I'’", "ı  "))
    for rule in functools.partial(link, version=version), address, sentence_end:
        text = "".join(apply(rule, text))
    found = []
    for shape, pieces in itertools.groupby(apply(emoji, text), type):
        if shape is list:
            found += itertools.chain.from_iterable(pieces)
        else:
            elisions = ITALIAN if language == "it" else FRENCH
            found += split(normalize("".join(pieces), kind, version), kind, elisions, version)
    return found


def respell(word, language, version):
    if version == 2 and language == "ru":
        return word.translate(str.maketrans("ёѐѝ", "ееи", "\u0300\u0301"))
    if version == 2 and language == "tr":
        return word.replace("ș", "ş")
    return word
