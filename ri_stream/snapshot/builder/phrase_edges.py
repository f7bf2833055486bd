"""Function words, which a phrase may have inside but not at its start or end.

Counts cannot tell `had` from `new`, so the common languages have lists.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import I64

# A list applies if those of its words that no earlier list has are this share of the text.
MIN_SHARE = 0.03
# In any other language, the most frequent word in so many is taken for a function word.
WORDS_PER_FUNCTION_WORD = 200
MAX_GUESSED = 50

FUNCTION_WORDS = {
    "en": """a about above across after against all along also although am among an and another any
        are aren't around as at be because been before being below between both but by can can't
        cannot could couldn't did didn't do does doesn't don't during each either every few for from
        had has have having he her here hers herself him himself his how however i i'd i'll i'm
        i've if in into is isn't it it's its itself least less let's many may me might more most
        much must my neither no nor not of on only onto or other our ours over own
        per rather same several shall
        she should since so some such than that that's the their them themselves then there
        there's these they they're this those though through throughout thus to too toward towards
        under unless until upon us very via was wasn't we we'll we're we've were what when where
        whereas whether which while who whom whose why will with within without won't would
        wouldn't yet you you'll you're you've your""",
    "de": """aber als am an auch auf aus bei beim bis da dann das dass daß dem den der des die dies
        diese diesem diesen dieser dieses du durch ein eine einem einen einer eines er es für gegen
        habe haben hat hatte ich ihr ihre im in ist kann kein keine man mit nach nicht noch nur ob
        oder sehr sein seine sich sie sind so sowie um und unter uns vom von vor war waren was wenn
        werden wie wir wird wurde wurden zu zum zur zwischen über""",
    "fr": """a ai au aussi aux avait avec c ce ces cet cette comme d dans de des dont du elle elles
        en entre est et eu il ils j je l la le les leur leurs lui m ma mais me mes mon n ne nous on
        ont ou où par pas plus pour qu que qui s sa sans se ses si son sont sous suis sur t tous
        tout très un une vous y à était été être""",
    "es": """a al como con cuando de del desde donde e el ella en entre era es esta este esto está
        fue ha han hasta hay la las le les lo los me mi muy más ni no nos o para pero por que se
        ser si sido sin sobre son su sus también te tu un una uno y ya yo él""",
    "pt": """a ao aos as com como da das de do dos e ela ele em entre era essa esse esta este está
        eu foi mais mas muito na nas no nos não o os ou para pela pelo por que se sem ser seu sua
        são também tem um uma à é""",
    "it": """a ad agli ai al all alla alle anche che ci come con d da dal dall dalla degli dei del
        dell della delle di e ed era fu gli ha hanno i il in l la le lo ma mi nei nel nell nella non
        o per più questa questo se si sono su sua sul sulla suo tra un una uno è""",
    "nl": """aan als bij dan dat de deze die dit door een en er had hebben heeft het hij hun ik in
        is je maar met naar niet nog of om ook op over te tot uit van voor was wat we werd worden
        wordt ze zich zij zijn zo""",
    "ru": """а без бы был была были было быть в во все вы да для до его ее если есть её же за и из
        или их к как когда которая которые который ли мы на над не него нет но о об он она они от
        по под при с со так также то только ты у уже через что чтобы это этого этом этот я""",
    "zh": "与 之 也 了 他 你 及 和 在 她 我 把 是 的 而 被 这 這 都",
    "ja": "が た て で と に の は へ も を",
}
# These join the parts of names, so a chain across one is more often real.
GENITIVES = frozenset({"of", "de", "des", "du", "del", "della", "di", "da", "do", "von", "van"})


def function_words(words: Sequence[str], counts: I64) -> NDArray[np.bool_]:
    """Which of a vocabulary's words are function words, in the languages that the text is in."""
    languages = _listed_words(words)
    languages.sort(key=lambda indexes: -counts[indexes].sum())
    is_function = np.zeros(len(words), bool)
    for indexes in languages:
        new = indexes[~is_function[indexes]]
        if counts[new].sum() >= MIN_SHARE * counts.sum():
            is_function[indexes] = True
    if not is_function.any():
        guessed = min(len(words) // WORDS_PER_FUNCTION_WORD, MAX_GUESSED)
        most_frequent = np.argsort(-counts, kind="stable")[:guessed]
        is_function[most_frequent] = True
    return is_function


def _listed_words(words: Sequence[str]) -> list[I64]:
    """For each language, the indexes of those of its function words that the vocabulary has."""
    lists = [text.split() for text in FUNCTION_WORDS.values()]
    listed = set().union(*lists)
    is_listed = np.fromiter(map(listed.__contains__, words), bool, len(words))
    index_of = {words[at]: at for at in np.flatnonzero(is_listed).tolist()}
    languages = []
    for language in lists:
        indexes = [index_of[word] for word in language if word in index_of]
        languages.append(np.array(indexes, np.int64))
    return languages
