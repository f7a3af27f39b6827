"""Files as people save them: each gives the clean file's result, or an error that names the place."""

import gzip

import numpy as np
import pandas as pd
import pytest

import mccoco_gym as mc
from mccoco_gym.data import sources as table_sources
from mccoco_gym.data.series import price_table, series

DAYS = pd.to_datetime(["2024-01-11", "2024-01-12", "2024-01-15", "2024-02-01"])
PRICES = np.array([[1200.5, 9.25], [1210.0, 9.5], [1190.25, 9.125], [1300.0, 10.0]])


def lines(date="%Y-%m-%d", number=str, separator=",", header=("date", "A", "B")):
    rows = [[day.strftime(date), *map(number, row)] for day, row in zip(DAYS, PRICES.tolist(), strict=True)]
    return [separator.join(row) for row in [header, *rows]]


def comma(value):
    return str(value).replace(".", ",")


def read(data, columns=None, **options):
    return series(price_table(data, **options), positive=True, columns=columns)


def saved(folder, content, name="prices.csv"):
    content = "\n".join(content) + "\n" if isinstance(content, list) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_clean(data):
    times, names, values = read(data)
    assert names == ["A", "B"] and np.array_equal(values, PRICES) and np.array_equal(times, DAYS.to_numpy())


HEADER, *ROWS = lines()
SAME = {
    "clean": lines(),
    "semicolons": lines(separator=";"),
    "tabs": lines(separator="\t"),
    "decimal commas": lines("%d.%m.%Y", comma, ";"),
    "decimal commas with tabs": lines(number=comma, separator="\t"),
    "quoted decimal commas": lines(number=lambda value: f'"{comma(value)}"'),
    "thousands commas": lines(number=lambda value: f'"${value:,}"'),
    "thousands points": lines(number=lambda value: f"{value:_}".translate(str.maketrans("_.", ".,")), separator=";"),
    "thousands spaces": lines(number=lambda value: comma(f"{value:_}\xa0€").replace("_", "\u202f"), separator=";"),
    "spaces before quotes": lines(number=lambda value: f' "{value:,}" '),
    "exponents": lines(number="{:E}".format),
    "spaces": lines(separator=" , "),
    "mark and Windows ends": "\ufeff" + "\r\n".join(lines()),
    "letter case": lines(header=("DATE", "A", "B")),
    "other date name": lines(header=("Datum", "A", "B")),
    "no date name": lines(header=("", "A", "B")),
    "date last": [",".join(np.roll(line.split(","), -1)) for line in lines()],
    "row numbers": [f"{i - 1 if i else ''},{line}" for i, line in enumerate(lines())],
    "reset index": [f"{i - 1 if i else 'index'},{line}" for i, line in enumerate(lines())],
    "row numbers twice": [f"{i or ''},{3 * i or 'Unnamed: 0'},{line}" for i, line in enumerate(lines())],
    "trailing separators": [line + "," for line in lines()],
    "newest first": [HEADER, *ROWS[::-1]],
    "empty rows": ["", HEADER, "", ROWS[0], ",,", "  ", *ROWS[1:], "", ",,"],
    "title": ["Closing prices", "", *lines()],
    "padded title": ["Closing prices,,", ",,", *lines()],
    "title with commas": ["Prices, daily, 2024", *lines()],
    "totals": [*lines(), "", "Total,4900.75,37.875", "Average:,1225.19,9.47"],
    "all at once": "\ufeffKurse\r\n\r\n" + "\r\n".join([*lines("%d.%m.%y", comma, ";"), ";;", "Summe;4900,75;37,8"]),
    **{
        date: lines(f'"{date}"')
        for date in ("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%B %d, %Y")
    },
    "with a time": lines("%m/%d/%Y 12:00 AM"),
    "with an offset": lines("%Y-%m-%dT01:00:00+01:00"),
    "with a named offset": lines("%Y-%m-%d 01:00 UTC+1"),
    "with a bare offset": lines("%Y-%m-%d 00:00-00:00"),
    "wide title": ["Export; 2024; all; v2", *lines(number=comma, separator=";")],
    "wide title, other date name": ["Export;2024;all;v2", *lines(separator=";", header=("Datum", "A", "B"))],
    "mixed line ends": "\r\n".join([HEADER, *ROWS[:2]]) + "\n" + "\r".join(ROWS[2:]),
    "three header rows": ["Price,Close,Close", "Ticker,A,B", "Date,,", *ROWS],
    "tickers above fields": ["Ticker,A,B", "Price,Adj Close,Adj Close", "Date,,", *ROWS],
    "no units": [HEADER, "-,-,-", *ROWS],
    "serial days": [HEADER, *(f"{day}{row[10:]}" for day, row in zip((45302, 45303, 45306, 45323), ROWS, strict=True))],
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(tmp_path, name):
    assert_clean(saved(tmp_path, SAME[name]))


def with_row(row):
    return ["Prices", "", HEADER, ROWS[0], "", row, *ROWS[2:], ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_row("2024-01-12,,9.5"), r"line 6 \(date 2024-01-12\), column 'A' is empty: .* never filled in"),
        (with_row("2024-01-12,1210"), "line 6.*'B' is empty"),
        (with_row("2024-01-12,1,210,9.5"), "line 6.*a cell too many"),
        (with_row("2024-01-12,n/a,9.5"), "line 6.*'A' holds 'n/a'"),
        (with_row("2024-01-12,1210²,9.5"), "line 6.*'A' holds '1210²'"),
        ([HEADER, "2024-01-11,$20,1", "2024-01-12,€19,1"], "line 3.*'A'.*another currency"),
        (with_row("2024-01-12,NaN,9.5"), "line 6.*'A' holds 'NaN'"),
        (with_row("2024-01-12,1e999,9.5"), "line 6.*'A' holds '1e999'"),
        (with_row("2024-01-12,1210,0"), "line 6.*'B' holds '0': a price must be above 0"),
        (with_row("2024-01-12,1210,(9.5)"), "line 6.*'B'.*above 0"),
        (with_row('2024-01-12,1210,"9,5"'), "line 6.*'B'.*decimal mark"),
        (with_row("2024-01-11,1210,9.5"), "line 6, column 'date'.*duplicate of the date in line 4"),
        (with_row(",1210,9.5"), "line 6, column 'date' is empty"),
        (with_row("2024-02-30,1210,9.5"), "line 6.*not a date"),
        (with_row("May,1210,9.5"), "line 6.*not a date"),
        (with_row("Total,1210,9.5"), "line 6.*not a date"),
        ([HEADER, "2024-01-11,x,1", '2024-01-12,1,"two', 'lines"'], "line 2.*'A' holds 'x'"),
        ([HEADER, "01/01/2024,1,2", "01/02/2024,1,2"], "line 3.*day first or month first is ambiguous"),
        ([HEADER, "13/01/2024,1,2", "14/01/2024,1,2", "01/15/2024,1,2"], "line 4.*not spelt like the others"),
        ([HEADER, "24-01-11,1,2", "24-01-12,1,2"], "line 2.*not a date"),
        ([HEADER, '2024-01-11,"1,200",9', "2024-01-12,999,9"], "line 2.*'A'.*thousands or decimals"),
        (["date;A;B", "2024-01-11;999;9", "2024-01-12;1.200;9"], "line 3.*'A'.*thousands or decimals"),
        (["date\tA", "2024-01-11\t999", "2024-01-12\t1.200"], "line 3.*'A'.*thousands or decimals"),
        (["date|A", "2024-01-11|990", "2024-01-12|1.010"], "line 3.*'A'.*thousands or decimals"),
        (["date;A", "2024-01-11;990", "2024-01-12;1,010"], "line 3.*'A'.*thousands or decimals"),
        (["date,A,note", "2024-01-11,1,fine", "2024-01-12,2,"], "'note'.*holds no plain numbers.*columns="),
        (["date,A,A", *ROWS], "two columns named 'A'"),
        (["date,A,Total", *ROWS], "'Total' of prices.csv looks like a summary"),
        (["date,A,Average", *ROWS], "'Average' of prices.csv looks like a summary"),
        (["index,date,A", "3,2024-01-11,1", "7,2024-01-12,1"], "'index' of prices.csv looks like an id"),
        (["date,Hour,A", "2024-01-11,1,1", "2024-01-12,2,1"], "'Hour' of prices.csv looks like an id"),
        (["date,time,A", *ROWS], "both 'date' and 'time'"),
        (["A,B", "1.5,2", "2.5,3"], "line 2, column 'A'.*not a date"),
        (["A,B", "43000.5,2", "41000.2,3"], "line 2, column 'A'.*a number, not a date"),
        (["A,B", "2000.5,2", "2010.2,3"], "line 2, column 'A'.*a number, not a date"),
        ([HEADER, *(f"24/{day},1,2" for day in ("01/30", "01/31", "02/01"))], "line 2.*year first or year last"),
        ([HEADER, *(f"24.01.{day},1,2" for day in (10, 11, 12))], "line 2.*year first or year last"),
        ([HEADER, *(f"{month}/01,1,2" for month in ("23/11", "23/12", "24/01"))], "line 2.*year first or year last"),
        ([HEADER, "2024-01-12 00:00-01:00,1,2", "2024-01-12 01:00-02:00,1,2"], "line 2.*end time"),
        ([HEADER, "2024-01-12 06:00 - 22:00,1,2", "2024-01-12 22:00 - 06:00,1,2"], "line 2.*end time"),
        ([HEADER, "2024-01-12 12:00 AM-01:00 AM,1,2", "2024-01-12 01:00 AM-02:00 AM,1,2"], "line 2.*end time"),
        ([HEADER, "24-Jan-30,1,2", "24-Jan-31,1,2", "24-Feb-01,1,2"], "line 2.*year first or year last"),
        (ROWS, "names every column"),
        ([HEADER], "at least one row"),
        ("", "is empty"),
        ("\r\n".join(with_row("2024-01-12,é,2")).encode("utf-16"), "line 6.*'A' holds 'é'"),
        ("\r\n".join(['"Two', "", 'lines"', *with_row("2024-01-12,x,2")]), "line 9.*'A' holds 'x'"),
        ([HEADER, ROWS[0], '2024-01-12,"1210,9.5', *ROWS[2:]], "line 3.*quote"),
        ([",A,B", "202401,20.5,50.5", "202402,22.5,49.5"], "line 2, column '' holds '202401'.*date_format"),
        (["When,A", "04.03.2024 00:00 - 04.03.2024 01:00,1"], "line 2.*a span; give only its start"),
        ([HEADER, "2024-03-04/2024-03-10,1,2"], "line 2.*a span; give only its start"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, content))


@pytest.mark.parametrize("separator", "\t|;")
@pytest.mark.parametrize(("cell", "point", "comma"), [("1.085", 1.085, 1085), ("99,875", 99875, 99.875)])
def test_three_digits_after_every_mark_need_the_decimal_option(tmp_path, separator, cell, point, comma):
    path = saved(tmp_path, [f"date{separator}A", f"2024-01-11{separator}{cell}"])
    with pytest.raises(ValueError, match=r"line 2.*ambiguous.*decimal="):
        read(path)
    assert [read(path, decimal=mark).values.item() for mark in ".,"] == [point, comma]


def test_between_commas_a_point_is_decimal_unless_told_otherwise(tmp_path):
    path = saved(tmp_path, [HEADER, "2024-01-11,1.085,2"])
    assert [read(path, decimal=mark).values[0, 0] for mark in (None, ",")] == [1.085, 1085]
    with pytest.raises(ValueError, match=r"'1200.5'.*decimal mark is ','"):
        read(saved(tmp_path, lines()), decimal=",")


@pytest.mark.parametrize(
    ("written", "date_format", "expected"),
    [
        (["01/02/2024", "01/03/2024"], "%d/%m/%Y", ["2024-02-01", "2024-03-01"]),
        (["01/02/2024", "01/03/2024"], "%m/%d/%Y", ["2024-01-02", "2024-01-03"]),
        (["15/01/24", "13/01/24", "14/01/24"], "%d/%m/%y", ["2024-01-13", "2024-01-14", "2024-01-15"]),
        (["24.01.10", "24.01.11"], "%y.%m.%d", ["2024-01-10", "2024-01-11"]),
        ([202401, 202402], "%Y%m", ["2024-01-01", "2024-02-01"]),
        (["2024-11-03 01:00-04:00", "2024-11-03 01:00-05:00"], "%Y-%m-%d %H:%M%z", ["2024-11-03T05", "2024-11-03T06"]),
    ],
)
def test_ambiguous_dates_need_a_format(written, date_format, expected):
    frame = pd.DataFrame({"A": 7.5}, written)
    with pytest.raises(ValueError, match=r"row 0, column ''.*date_format"):
        read(frame)
    assert np.array_equal(read(frame, date_format=date_format).times, np.array(expected, "datetime64[us]"))
    with pytest.raises(ValueError, match=r"row 0.*does not fit date_format"):
        read(frame, date_format="%B %Y")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["Nestlé", "Ørsted", "São Paulo", "L\u2019Oréal, €", "Größe", "Škoda", "Å"])
def test_names_survive_their_encoding(tmp_path, encoding, name):
    content = "\r\n".join(["Prices, daily, 2024", *lines(number=comma, separator=";", header=("date", name, "B, €"))])
    _, names, values = read(saved(tmp_path, content.encode(encoding)))
    assert names == [name, "B, €"] and np.array_equal(values, PRICES)


def test_short_rows_keep_their_places(tmp_path):
    rows = ["Title", "", HEADER + ",note", *(f"{day},{i + 1}.5,2" + ",x" * (i % 3 > 0) for i, day in enumerate(DAYS))]
    cells = price_table(saved(tmp_path, rows)).columns
    assert cells[1].to_pylist() == ["1.5", "2.5", "3.5", "4.5"] and cells[3].to_pylist() == [None, "x", "x", None]


def test_an_accent_in_the_last_of_many_rows(tmp_path):
    rows = [HEADER, *(f"{day},1.5,2" for day in np.datetime64("1900-01-01") + np.arange(25_000)), "2024-01-11,£7,2"]
    assert read(saved(tmp_path, "\n".join(rows).encode("cp1252"))).values[-1, 0] == 7


def test_commas_in_names_and_title_do_not_separate(tmp_path):
    rows = lines(number=comma, separator=";", header=("date", "A, EUR", "B, EUR"))
    assert read(saved(tmp_path, ["Prices, daily, 2024", *rows])).names == ["A, EUR", "B, EUR"]
    tagged = [HEADER + ",tags", *(row + ",x;y" for row in ROWS)]
    assert np.array_equal(read(saved(tmp_path, tagged), ["A", "B"]).values, PRICES)


def test_workbooks(tmp_path):
    path, frame = tmp_path / "prices.xlsx", pd.DataFrame(PRICES, DAYS, ["A", "B"])
    frame.to_excel(path, startrow=2, startcol=1)
    assert_clean(path)
    pd.DataFrame({"A": [1.085, 990]}, DAYS[:2]).to_excel(path)
    assert read(path).values.tolist() == [[1.085], [990]]
    download(["A", "B"]).to_excel(path)
    assert read(path, "Close").names == ["A", "B"] and np.array_equal(read(path, "Close").values, PRICES + 2)
    frame.assign(B=[1, 2, "#N/A", 4]).to_excel(path, startrow=2)
    with pytest.raises(ValueError, match=r"row 6 .*'B'"):
        read(path)
    with pd.ExcelWriter(path) as book:
        frame.to_excel(book, sheet_name="old")
        frame.to_excel(book, sheet_name="new")
    with pytest.raises(ValueError, match=r"one sheet.*'old', 'new'"):
        read(path)


def test_a_damaged_gzip_is_refused(tmp_path):
    packed = gzip.compress("\n".join(lines()).encode(), 0)
    for damaged in (packed.replace(b"1210", b"9210"), packed[:-12]):
        with pytest.raises(ValueError, match="damaged"):
            read(saved(tmp_path, damaged, "prices.csv.gz"))


def download(tickers):
    closes = pd.DataFrame(PRICES, DAYS.rename("Date"), tickers)
    fields = {"Open": closes + 1, "Low": closes - 1, "Close": closes + 2, "Adj Close": closes, "Volume": closes * 0}
    return pd.concat(fields, axis=1, names=["Price", "Ticker"])


@pytest.mark.parametrize("tickers", [["OAK", "7203"], ["LOW", "OPEN"]])
def test_a_download_plays_only_the_field_chosen(tmp_path, tickers):
    frame = download(tickers)
    frame.to_csv(tmp_path / "fields.csv")
    frame.swaplevel(axis=1).to_csv(tmp_path / "tickers.csv")
    frame.to_parquet(tmp_path / "fields.parquet")
    for data in (frame, frame.swaplevel(axis=1), frame.reset_index(), *tmp_path.iterdir()):
        with pytest.raises(ValueError, match=r'[23] header rows.*columns="Adj Close"'):
            read(data)
        _, names, values = read(data, "Adj Close")
        assert names == tickers and np.array_equal(values, PRICES)
    assert read(frame["Close"]).names == tickers


@pytest.mark.parametrize(
    "header",
    [
        "Open,High,Low,Close,Adj Close,Volume",
        "Close,Adj Close",
        "High,Low",
        "Close/Last,Open",
        "Price,Change",
        "1. open,4. close",
        "OAK.Open,OAK.Adjusted",
        "Close_OAK,Close_ELM,Volume_OAK",
        "openPrice,closePrice",
        "Kurs,Volumen",
        "Tageshoch,Schlusskurs",
        "o,h,l,c",
        "<OPEN>,<CLOSE>",
        "BTC,market_cap",
    ],
)
def test_the_fields_of_a_quote_are_no_assets(header):
    frame = pd.DataFrame(dict.fromkeys(header.split(","), PRICES[:, 0]), DAYS)
    with pytest.raises(ValueError, match=r"fields of a quote.*columns="):
        read(frame)
    assert np.array_equal(read(frame, frame.columns[-1:]).values, PRICES[:, :1])


@pytest.mark.parametrize("seed", range(5))
def test_a_quote_in_any_language_is_refused_but_not_similar_assets(seed):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=60)
    ticks = 50 * np.exp(rng.normal(0, 0.003, 60 * 40).cumsum()).reshape(60, 40)
    bars = {"Otwarcie": ticks[:, 0], "Max": ticks.max(axis=1), "Min": ticks.min(axis=1), "Zamkniecie": ticks[:, -1]}
    with pytest.raises(ValueError, match=r"'Max'.*high of a quote whose low is 'Min'.*columns="):
        read(pd.DataFrame(bars, days))
    assert read(pd.DataFrame(bars, days), "Zamkniecie").names == ["Zamkniecie"]
    walks = np.exp(rng.normal(0, 0.02, (60, 6)).cumsum(axis=0))
    for levels in (50, [20, 40, 41, 42, 60, 90]):
        assert np.array_equal(read(pd.DataFrame(walks * levels, days, list("uvwxyz"))).values, walks * levels)


def test_a_duration_is_no_number():
    with pytest.raises(ValueError, match=r"'wait'.*no plain numbers"):
        read(pd.DataFrame({"A": 7.5, "wait": pd.to_timedelta([1, 7, 2, 5], "h")}, DAYS))


@pytest.mark.parametrize("header", ["LOW,OPEN,AAPL", "High Beta,Low Beta,Low Vol", "OAK Close,ELM Close", "Index,NOK"])
def test_names_that_only_look_like_fields(header):
    names = header.split(",")
    assert read(pd.DataFrame(dict.fromkeys(names, PRICES[:, 0]), DAYS)).names == names


@pytest.mark.parametrize("columns", [None, "Close"])
def test_a_row_for_each_ticker_is_refused(columns):
    long = download(["OAK", "ELM"]).stack(future_stack=True).reset_index()
    for frame in (
        long,
        long.iloc[[0, 2, 5, 7]],
        long.rename(columns={"Ticker": "Papier"})[["Date", "Papier", "Close"]],
    ):
        with pytest.raises(ValueError, match="pivot"):
            read(frame, columns)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", [7, 3, 9, 12]),
        ("PERMNO", [10107] * 3),
        ("unix", [1705276800, 1705363200]),
        ("RowID", [70, 30, 90, 12]),
        ("n", [2, 1, 4, 3]),
        ("k", np.arange(30) ** 2 + 500),
    ],
)
def test_an_id_is_no_asset_unless_listed(name, cells):
    frame = pd.DataFrame({name: cells, "A": 7.5}, pd.date_range("2024-01-01", periods=len(cells)))
    with pytest.raises(ValueError, match=f"'{name}' of the frame looks like an id.*columns="):
        read(frame)
    assert read(frame, "a").names == ["A"] and read(frame, ["A", name]).names == ["A", name]


def test_columns_that_are_not_listed_may_hold_anything(tmp_path):
    path = saved(tmp_path, [HEADER + ",note,note,Total", *(row + ",ok,,1" for row in ROWS)])
    assert np.array_equal(read(path, ["B", "A"]).values, PRICES[:, ::-1])
    with pytest.raises(ValueError, match="needs a column named 'C'"):
        read(path, ["A", "C"])


def test_a_frames_text_may_be_ambiguous_but_not_its_numbers():
    with pytest.raises(ValueError, match=r"row 1.*thousands or decimals"):
        read(pd.DataFrame({"A": ["990", "1.010"]}, DAYS[:2]))
    assert read(pd.DataFrame({"A": [990, 1.125]}, DAYS[:2], dtype=object)).values.tolist() == [[990], [1.125]]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["01.11.23", "01.12.23", "01.01.24"], ["2023-11-01", "2023-12-01", "2024-01-01"]),
        (["2024-11-03 01:00:00-04:00", "2024-11-03 01:00:00-05:00"], ["2024-11-03T05", "2024-11-03T06"]),
    ],
)
def test_dates_that_only_look_ambiguous(written, expected):
    assert np.array_equal(read(pd.DataFrame({"date": written, "A": 1})).times, np.array(expected, "datetime64[us]"))


def test_an_asset_may_be_an_index():
    frame = pd.DataFrame({"Index": [100, 101, 102, 103], "index": PRICES[:, 0]}, DAYS)
    assert read(frame).names == ["Index", "index"]


def test_a_fault_beyond_the_rows_that_settle_the_dialect(tmp_path):
    rows = [f"{day},1,2" for day in np.datetime64("1900-01-01") + np.arange(25_000)]
    with pytest.raises(ValueError, match="line 25002"):
        read(saved(tmp_path, [HEADER, *rows, "2024-01-11,1,2,3"]))


def test_frames_parquet_and_gzip(tmp_path):
    indexed = pd.DataFrame(PRICES, DAYS, ["A", "B"])
    flat = indexed.rename_axis("Date").reset_index()
    for frame in (indexed, indexed[::-1], indexed.tz_localize("UTC").tz_convert("Asia/Tokyo"), flat, flat.astype(str)):
        before = frame.copy()
        frame.to_parquet(tmp_path / "prices.parquet")
        assert_clean(frame)
        assert_clean(tmp_path / "prices.parquet")
        assert frame.equals(before)
    assert_clean(flat.assign(Date=flat.Date.dt.date))
    assert_clean(indexed.to_period("D"))
    assert_clean(saved(tmp_path, gzip.compress("\n".join(lines()).encode()), "prices.csv.gz"))
    with pytest.raises(ValueError, match=r"row 2 \(Date 2024-01-15.*'B' is empty"):
        read(flat.assign(B=[1, 2, np.nan, 4]))


def test_a_path_is_one_local_file(tmp_path):
    folder = tmp_path / "year=2024"
    folder.mkdir()
    saved(folder, [HEADER, "2020-01-01,1,1"], "a1.csv")
    assert_clean(saved(folder, lines(), "a[1].csv"))
    assert_clean(str(saved(folder, lines(), "it's.csv")))
    for data in (folder / "*.csv", folder, folder / "absent.csv", (folder / "a1.csv").as_uri()):
        with pytest.raises(ValueError, match="a file on this machine"):
            read(data)
    with pytest.raises(ValueError, match="path of a file or a data frame"):
        read(PRICES)


@pytest.mark.parametrize("name", ["prices.parquet", "prices.csv.gz", "prices.xlsx"])
def test_other_bytes_are_refused(tmp_path, name):
    with pytest.raises(ValueError, match=name):
        read(saved(tmp_path, np.random.default_rng(0).bytes(500), name))


def test_size_limits(tmp_path, monkeypatch):
    pd.DataFrame(PRICES, DAYS).to_parquet(tmp_path / "prices.parquet")
    monkeypatch.setattr(table_sources, "MAX_CELLS", 9)
    for path in (saved(tmp_path, lines()), tmp_path / "prices.parquet"):
        with pytest.raises(ValueError, match="too large"):
            read(path)


@pytest.mark.parametrize("id", ["MCCOCO-Portfolio-v0", "MCCOCO-DataCenter-v0"])
def test_an_env_plays_the_same_from_a_messy_file(tmp_path, id):
    envs = [mc.make_env(id, data=saved(tmp_path, SAME[name], f"{name}.csv")) for name in ("clean", "all at once")]
    clean, messy = (mc.run(env, mc.make_agent("ogd", env), 0) for env in envs)
    assert (clean.regret, clean.max_ccv) == (messy.regret, messy.max_ccv)
