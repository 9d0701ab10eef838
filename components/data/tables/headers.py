"""Common column names, and matching the value of a flag to a column.

A vocabulary is a sequence of tiers, the most reliable first. Its words are compared by `key`.
"""

import re
from collections.abc import Iterable, Sequence

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.unicode import normalized

Vocabulary = Sequence[frozenset[str]]


def _tiers(*tiers: str) -> Vocabulary:
    return [frozenset(tier.split()) for tier in tiers]


DATE = _tiers(
    "date datetime dates tradedate observationdate datum fecha 日期 交易日期 日付 일자 날짜 дата",
    "month yearmonth quarter monat mois mes 月份 年月 季度",
)
YEAR = _tiers(
    "year yr jahr année annee año ano 年 年份 年度 calendaryear isoyear epiyear mmwryear",
    "fiscalyear fiscalyr fiscyear financialyear finyear fy fyear wateryear taxyear schoolyear academicyear "
    "geschäftsjahr gjahr 财年 会计年度",
)
MONTH = _tiers("month mon monat mois mes 月 月份 monthname calendarmonth", "fiscalmonth financialmonth")
QUARTER = _tiers("quarter qtr quartal 季度", "fiscalquarter fiscalqtr financialquarter fq")
PERIOD = _tiers(
    "half halfyear semester",
    "period periode periodno periodnumber fiscalperiod financialperiod postingperiod fiscalmonth",
)
DAY = _tiers("day tag jour dia 日")
WEEK = _tiers(
    "week wk weeknumber isoweek kw woche kalenderwoche semaine semana 周 epiweek mmwrweek weekofyear",
    "fiscalweek financialweek yearweek",
)
START = _tiers("start startdate starttime starttimestamp startingdate")
FREQUENCY = _tiers("freq frequency")
CLOCK = _tiers("time uhrzeit zeit heure hora 时间")
HOUR = _tiers("hour hr stunde heure hora 时 小时")
TIME = [
    *_tiers("ds timestamp"),
    *DATE,
    *_tiers("time t step timestep timeidx period timeperiod epoch unix ts zeit 时间"),
    *_tiers("fiscalyearperiod yearperiod yyyymm yearweek"),
    *YEAR,
    *_tiers("week day hour epiweek fiscalperiod"),
]
ROW_NUMBER = _tiers("index idx unnamed0 unnamed01 level0 row rowid no nr id 序号 编号")
SERIES = _tiers(
    "uniqueid seriesid series seriesname itemid ticker symbol tscode 股票代码 代码",
    "id store storeid item sku product productid name code region country city station sensor variable 名称",
)
CLOSE = _tiers(
    "adjclose adjustedclose closeadj closeadjusted adjcloseprice 复权收盘价 后复权收盘价 前复权收盘价 調整後終値",
    "close closelast closeprice closingprice schluss schlusskurs clôture cierre 收盘 收盘价 終値 "
    "fechamento chiusura slotkoers zamkniecie zamknięcie 收盤價 종가",
)
LAST_PRICE = _tiers("price last lastprice pxlast zuletzt dernier último ultimo цена 最新价")
OTHER_PRICES = _tiers(
    "open high low openprice highprice lowprice pxopen pxhigh pxlow eröffnung hoch tief ouv ouverture plushaut "
    "apertura abertura откр 开盘 开盘价 最高 最高价 最低 最低价"
)
VALUE = _tiers("y target", "value values obsvalue wert 值 数值", "sales demand umsatz 销量 销售额")
TEXT = _tiers(
    "text 文本",
    "sentence review reviewtext tweet message body content comment commenttext document utterance 评论 内容 句子 正文",
    "description question query sms headline title phrase 标题",
)
LABEL = _tiers(
    "label labels target y goldlabel 标签",
    "class category sentiment intent polarity 类别 分类 情感",
    "topic rating stars score tag type 评分",
)
BOOKKEEPING = _tiers("fold split set subset partition file")
PAIRS = (
    ("text", "textpair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("sentencea", "sentenceb"),
)
TOKENS = _tiers("tokens words token word", "text sentence")
TAGS = _tiers("tags nertags ner nertag tag slots bio iob", "labels label entities spans")
SENTENCE = _tiers("sentenceid sentid sentenceidx sentence sent id")

_VOCABULARIES = (*TIME, *SERIES, *CLOSE, *LAST_PRICE, *OTHER_PRICES, *VALUE, *TEXT, *LABEL, *TOKENS, *TAGS, *PAIRS)
_KNOWN = frozenset(word for tier in _VOCABULARIES for word in tier if len(word) > 1 or word == "y")

# These choose among the columns of a table that has been found. They are no evidence of where its header is.
SOURCE = _tiers("source src sourcetext srctext 原文", "input inputtext original text sentence")
TRANSLATION = _tiers("target tgt trg targettext tgttext translation 译文", "output outputtext reference")
DOCUMENT = _tiers("text article document source src 正文", "body content dialogue input inputtext")
SUMMARY = _tiers("summary summaries highlights tldr 摘要", "target tgt targettext output reference")
REFERENCES = _tiers("references refs")
PROMPT = _tiers(
    "prompt prompts instruction instructions",
    "question query user human usermessage userinput request input inputs inputtext 问题 指令",
)
PROMPT_INPUT = _tiers("input context")
RESPONSE = _tiers(
    "response responses completion completions assistant",
    "output outputs outputtext answer reply gpt bot target targets targettext 回答 答案",
)
MESSAGES = _tiers("messages conversations conversation")
SYSTEM = _tiers("system systemprompt systemmessage")
HISTORY = _tiers("history")
QUESTION = _tiers("question 问题", "query")
CONTEXT = _tiers("context passage paragraph", "document text")
ANSWER = _tiers("answers answer answertext answerstext 答案")
ANSWER_START = _tiers("answerstart answerstarts answersanswerstart", "starts start")
TITLE = _tiers("title")
LABEL_SETS = _tiers("labels tags categories classes topics genres emotions intents aspects themes")
SIMILARITY = _tiers("score similarity similarityscore relatedness relatednessscore", "label target")

# Without "id" and "no", which far more often number the rows.
(_LANGUAGES,) = _tiers(
    "ar bg bn ca cs cy da de el en eo es et eu fa fi fr ga he hi hr hu it ja ko lt lv ms nb nl pl pt ro ru sk sl sr sv "
    "sw ta th tr uk ur vi zh ara cmn deu eng fra ger hin ita jpn kor nld por rus spa tur zho arabic bengali chinese "
    "czech danish deutsch dutch english español finnish français french german greek hebrew hindi hungarian indonesian "
    "italian japanese korean norwegian persian polish portuguese romanian russian spanish swahili swedish tamil thai "
    "turkish ukrainian urdu vietnamese 中文 英文 英语 日本語"
)


def key(header: str) -> str:
    """A header without case, spaces, punctuation or a unit in brackets."""
    return _letters(re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]\s*$", "", normalized("NFKC", header[:200])))


def is_known(header: str) -> bool:
    return key(header) in _KNOWN


def is_fiscal(header: str) -> bool:
    """Whether the header refers to years that need not start in January."""
    return key(header) in YEAR[1] or key(header).startswith(("fiscal", "financial"))


def names_a_language(header: str) -> bool:
    """Whether the header names a language, as `de`, `zh-CN`, `text_en` and `English sentence` do."""
    words = re.split(r"[\W_]+", header[:200].casefold())
    return len(words) <= 3 and not _LANGUAGES.isdisjoint(words)


def is_called(header: str, vocabulary: Vocabulary) -> bool:
    return any(key(header) in tier for tier in vocabulary)


def called(columns: Iterable[str], vocabulary: Vocabulary) -> str | None:
    """The first column whose name is in `vocabulary`, trying its tiers in order."""
    keys = {column: key(column) for column in columns}
    return next((column for tier in vocabulary for column in keys if keys[column] in tier), None)


def lookup(name: str | None, columns: Sequence[str]) -> str | None:
    """The column called `name`, exactly or else apart from case, spaces and punctuation."""
    if name is None or name in columns:
        return name
    letters = _letters(name)
    alike = [column for column in columns if _letters(column) == letters != ""]
    return alike[0] if len(alike) == 1 else None


def resolve(name: str, columns: Sequence[str], flag: str) -> str:
    if (column := lookup(name, columns)) is None:
        raise InputError(f"There is no column '{name}' for {flag}. {suggest(name, columns)}")
    return column


def lookup_all(names: str, columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns that `names` lists between commas, and the names that match none. A name may have commas itself."""
    pieces, found, absent = names.split(",") if names else [], [], []
    while pieces:
        for count in range(len(pieces), 0, -1):
            name = ",".join(pieces[:count]).strip()
            # Punctuation aside, `subject,body` would match a column called `subject_body` too.
            is_listed = count > 1 and name not in columns and all(lookup(one, columns) for one in pieces[:count])
            if not is_listed and (column := lookup(name, columns)) is not None:
                found.append(column)
                break
        else:
            absent.append(name)
        pieces = pieces[count:]
    return list(dict.fromkeys(found)), absent


def resolve_all(names: str, columns: Sequence[str], flag: str) -> list[str]:
    """The column called `names`, or else each of the columns that it lists between commas."""
    found, absent = lookup_all(names, columns)
    return [resolve(name, columns, flag) for name in absent or found or [names]]


def _letters(header: str) -> str:
    return re.sub(r"[\W_]+", "", normalized("NFKC", header).casefold())
