"""The headings that name each role, and how a heading is compared with them."""

import re
import unicodedata
from functools import lru_cache

#: Each group is tried only if those before it are absent.
ENGLISH = {
    "time": (
        "opentime timeopen tsevent",
        "timestamp unixtimestamp unix unixtime epoch",
        "datetime dateandtime gmttime localtime utctime",
        "date tradedate day dtyyyymmdd datum fecha",
        "time t ts dt start starttime windowstart timeperiodstart",
        "closetime",
        "begin begintime periodstart barstart",
        "end endtime periodend barend",
    ),
    "clock": ("time timestamp hour minute timeofday",),
    "open": ("open openprice opening o", "first", "openingprice opnpric"),
    "high": ("high highprice h", "max highest", "highestprice hghpric"),
    "low": ("low lowprice l", "min lowest", "lowestprice lwpric"),
    "close": (
        "close closeprice closing closelast c",
        "last lastprice",
        "closingprice clspric",
    ),
    "volume": (
        "volume vol v",
        "realvolume basevolume totalvolume volumefrom",
        "noofshares numberofshares sharestraded tradedshares "
        "totaltradedquantity tradedquantity quantitytraded tradedqty tottrdqty ttltrdqnty ttltradgvol",
    ),
    "tickvolume": ("tickvol tickvolume",),
    "symbol": ("symbol ticker", "instrument pair sym tscode code"),
}
#: A language a row: date, time of day, open, high, low, close, volume, symbol.
LANGUAGES = (
    "日期 交易日期|时间 交易时间|开盘 开盘价|最高 最高价 高|最低 最低价 低|收盘 收盘价|"
    "成交量 交易量|代码 股票代码",
    "年月日|時間|開盤 開盤價 開市|最高價|最低價|收盤 收盤價 收市|成交股數|證券代號 股票代號",
    "日付 日付け 日時|時刻|始値|高値|安値|終値|出来高|銘柄コード",
    "날짜 일자|시간|시가|고가|저가|종가|거래량|종목코드",
    "|Zeit Uhrzeit|Eröffnung Eröffn Eröffnungskurs Erster|Hoch Tageshoch|Tief Tagestief|"
    "Schluss Schlusskurs|Volumen|",
    "|Heure|Ouverture Ouv|PlusHaut Haut|PlusBas Bas|Clôture Fermeture||",
    "|Hora|Apertura|Máximo|Mínimo|Cierre||",
    "Data||Abertura|Máxima|Mínima|Fechamento||",
    "|Ora||Massimo||Chiusura|Volumi|",
    "|Tijd|Openingskoers|Hoog|Laag|Slot Slotkoers||",
    "|Czas|Otwarcie|Najwyższy|Najniższy|Zamknięcie|Wolumen|",
    "Дата|Время|Открытие Откр|Максимум Макс|Минимум Мин|Закрытие|Объём|Тикер",
    "Tarih|Saat|Açılış|Yüksek|Düşük|Kapanış|Hacim Hac|",
    "Tanggal|Waktu|Pembukaan|Tertinggi|Terendah|Penutupan||",
    "तारीख दिनांक|समय|खुला|उच्च|निम्न|बंद|मात्रा|",
    "التاريخ تاريخ|الوقت|افتتاح|أعلى|أدنى|إغلاق|الحجم|",
)
#: The close, where nothing above is.
LAST_PRICE = ("price settle", "Último Zuletzt Letzter Dernier Laatste Ostatnio Цена Şimdi Terakhir")


def words(heading: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", heading).casefold().replace("\u0131", "i")
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


@lru_cache(1 << 14)
def key(heading: str) -> str:
    """Without a leading number or a trailing unit, as in "1. open" and "Close (USD)"."""
    plain = unicodedata.normalize("NFKC", heading)
    return "".join(words(re.sub(r"^\s*\d+\.\s|(?<=.)[(\[].*[)\]]\s*$", "", plain)))


def _aliases() -> dict[str, list[set[str]]]:
    groups = {role: list(english) for role, english in ENGLISH.items()}
    roles = ("time", "clock", "open", "high", "low", "close", "volume", "symbol")
    for role, names in zip(roles, zip(*(row.split("|") for row in LANGUAGES), strict=True), strict=True):
        groups[role].append(" ".join(names))
    groups["time"].append(groups["clock"][-1])  # as with "time", it may hold the date too
    groups["clock"] = [" ".join(groups["clock"])]
    groups["close"] += LAST_PRICE
    return {role: [set(map(key, group.split())) for group in found] for role, found in groups.items()}


ALIASES = _aliases()
