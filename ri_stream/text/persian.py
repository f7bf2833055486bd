"""Persian affixes, which people type with a non-joiner, with a space, or with nothing.

All three ways get the standard spelling, which is the one with the non-joiner.
"""

from ri_stream.text.normal_forms import ARABIC_LETTERS, CONNECTING_LETTERS, NON_JOINER

# The plural suffix, alone or with a possessive ending.
_PLURAL = "ها(?:ی|یی|یم|یت|یش|یمان|یتان|یشان)?"
_IN_WORD = f"[{ARABIC_LETTERS}{NON_JOINER}]"

# A space that stands for a non-joiner: after the verb prefix mi- or nemi-, or before the plural or
# the comparative suffix. After a number or the word for month, "mi" is the month of May.
# This is matched before normalisation, so each yeh may also be an Arabic one.
AFFIX_SPACE = (
    " (?:"
    f"(?:(?<=(?<!{_IN_WORD})می )|(?<=(?<!{_IN_WORD})نمی ))"
    f"(?<![0-9٠-٩۰-۹] می )(?<!ماه می )(?={_IN_WORD})"
    f"|(?=(?:{_PLURAL}|ترین|تر)(?!{_IN_WORD}))(?<={_IN_WORD} )"
    ")"
).replace("ی", "[یيى]")

# Many nouns also begin with "mi", so the prefix is recognised only before a form of a common verb.
_PAST_STEMS = (
    "آمد آموخت آورد ارزید افتاد افزود انداخت اندیشید ایستاد باخت بارید بایست بخشید برد برید بست"
    " بود پخت پذیرفت پرداخت پرسید پرید پسندید پوشید پیچید پیوست ترسید توانست جست جنگید چرخید چسبید"
    " چید خرید خندید خوابید خواست خواند خورد داد داشت دانست دوخت دوید دید راند رساند رسید رفت"
    " رقصید ریخت زد زیست ساخت سپرد سنجید سوخت شد شست شکست شمرد شناخت شنید فرستاد فرمود فروخت"
    " فهمید کاشت کرد کشت کشید کوشید گذاشت گذراند گذشت گردید گرفت گریخت گشت گشود گفت لرزید ماند"
    " مرد نامید نشست نمود نواخت نوشت نوشید نهاد ورزید یافت"
)
_PRESENT_STEMS = (
    "آموز آور آی ارز افت افزای انجام انداز اندیش ایست بار باز باش بای بخش بر بند بین پذیر پر پرداز"
    " پرس پز پسند پوش پیچ پیوند ترس توان جنگ جوی چرخ چسب چین خر خند خواب خوان خواه خور دار دان دو"
    " دوز ده ران رس رسان رقص رو ریز زن ساز سپار سنج سوز شکن شمار شناس شنو شو شوی فرست فرمای فروش"
    " فهم کار کش کن کوش گذار گذر گذران گرد گردان گریز گشای گوی گیر لرز مان میر نام نشین نگر نمای"
    " نواز نوش نویس ورز یاب"
)
_PAST_FORM = f"(?:{_PAST_STEMS.replace(' ', '|')})(?:م|ی|یم|ید|ند|ه)?"
_PRESENT_FORM = f"(?:{_PRESENT_STEMS.replace(' ', '|')})(?:م|ی|د|یم|ید|ند)"
_IMPERSONAL_FORM = "توان"

# Words that look as if they had an affix.
_NOT_VERBS = ("میدانی",)
_NOT_PLURALS = ("تنها", "انتها", "منتها", "اشتها", "فقها", "شانگها", "گرانبها")
_IS_VERB = "".join(f"(?!{word}\n)" for word in _NOT_VERBS)
_IS_PLURAL = "".join(f"(?<!\n{word})" for word in _NOT_PLURALS)

# Patterns over a list of words, each between newlines, and their replacements.
MISSING_NON_JOINERS = (
    (
        f"\n{_IS_VERB}(ن?می)(?=(?:{_PAST_FORM}|{_PRESENT_FORM}|{_IMPERSONAL_FORM})\n)",
        f"\n\\1{NON_JOINER}",
    ),
    (
        (
            f"ها(?<=[{ARABIC_LETTERS}][{CONNECTING_LETTERS}]ها){_IS_PLURAL}"
            f"(?={_PLURAL.removeprefix('ها')}\n)"
        ),
        f"{NON_JOINER}ها",
    ),
)
