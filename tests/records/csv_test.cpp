#include "io/files.hpp"

using namespace tenon;
using namespace support;

struct CsvFile : Scratch {
  /// The ids, then the prices.
  std::vector<double> read(std::string_view text, const CsvOptions& options = {}) {
    const auto signatures =
        dict(field<"id">(TensorSignature<int, batch>{}), field<"price">(TensorSignature<double, batch>{}));
    const auto table = read_csv(write_file(folder / "a.csv", text), signatures, options);
    std::vector<double> all = values_of(get<"id">(table));
    all.insert(all.end(), get<"price">(table).begin(), get<"price">(table).end());
    return all;
  }

  /// The prices, with -1 for a missing one.
  std::vector<double> read_prices(std::string_view text) {
    const auto signature = TensorSignature<float, batch>{}.with_default(-1);
    return values_of(read_csv(write_file(folder / "a.csv", text), signature, {.columns = {{"feature", {"price"}}}}));
  }

  /// The notes, each followed by a slash.
  std::string read_notes(std::string_view text, CsvOptions options = {}) {
    options.columns = {{"feature", {"note"}}};
    std::string notes;
    for (const std::string_view note :
         read_csv(write_file(folder / "a.csv", text), TensorSignature<std::string, batch>{}, options))
      notes.append(note).append("/");
    return notes;
  }

  auto refuses(std::string_view text, std::initializer_list<std::string_view> words, const CsvOptions& options = {}) {
    return throws([&] { read(text, options); }, words);
  }
};

namespace {

std::string as_utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(csv, CsvFile)

BOOST_AUTO_TEST_CASE(a_file_as_people_save_it_reads_like_a_clean_one) {
  const std::vector<std::string> files{
      "id,price\n1,0.1\n2,-1250.5\n",
      "\xEF\xBB\xBFid,price\r\n1,0.1\r\n2,-1250.5",
      "id,price\r1,0.1\r2,-1250.5\r",
      "Price;ID\n0,1;1\n-1.250,5;2\n",
      "id\tnote\tprice\n1\t\t0.1\n2\ta, b\t-1250.5\n",
      "\"id\",\"a \"\"long\"\"\nnote\",\"price\"\n\"1\",\"two\n\nlines, \"\"quoted\"\"\",\"0.1\"\n2,,\"-1,250.5\"\n",
      "Prices of 5\" disks, by id\n\n id , price ,\n\n1, 0.1 ,\n,,\n  \n2.0,-1.2505E3,,\n\n",
      "sep=|\nid|price\n+1|.1\n2|\u22121250.5\n",
      "id;price\n1;0,1\n2;-1\u00A0250,5\n",
      "ID,id,price\n9,TRUE,0.1\n9,2,-1250.5\n",
      as_utf16(u"\uFEFFid\tprice\t\U0001F600\r\n1\t0.1\tx\r\n2\t-1250.5\ty\r\n")};
  for (const std::string& text : files) {
    BOOST_TEST_INFO(text);
    BOOST_TEST(close(read(text), {1, 2, 0.1, -1250.5}, 0));
  }
  BOOST_TEST(read("id,price\n").empty());
  BOOST_TEST(close(read("id,price\nFALSE,True\n"), {0, 1}, 0));
  BOOST_TEST(close(read("# id,price\n1.000000000000000000e+00,2.5e+00\n"), {1, 2.5}, 0));
  BOOST_TEST(close(read("# id,id,price\n9,1,2.5\n"), {1, 2.5}, 0));
}

BOOST_AUTO_TEST_CASE(line_ends_and_letters_may_straddle_a_chunk) {
  for (int padding = 0; padding < 6; ++padding) {
    std::u16string text = u"\uFEFF" + std::u16string(padding, u'x') + u"\r\nid,price,note\r\n";
    for (int row = 0; row < 100; ++row) text += u"1,2," + std::u16string(319, u'y') + u"\U0001F600\r\n";
    for (int row = 0; row < 3; ++row) text += u"1,2,\U0001F600\U0001F600\U0001F600\U0001F600\U0001F600\r\n";
    BOOST_TEST(refuses(as_utf16(text + u"1,x,"), {"line 106:", "\"x\" is not a number"}));
  }
  for (int padding = 65'520; padding < 65'528; ++padding)
    BOOST_TEST(refuses("id,price\r\n1,2" + std::string(padding, ' ') + "\r\n1,x", {"line 3:"}));
}

BOOST_AUTO_TEST_CASE(a_number_that_reads_two_ways_needs_evidence_or_the_option) {
  BOOST_TEST(refuses("id;price\n1;1.250\n", {"line 2", "\"1.250\"", "decimal_mark"}));
  BOOST_TEST(refuses("id,price\n1,\"1,250\"\n2,0.5\n", {"line 2", "\"1,250\"", "decimal_mark"}));
  BOOST_TEST(close(read("id,price\n\"1,200\",\"1,250.5\"\n"), {1200, 1250.5}, 0));
  BOOST_TEST(refuses("id,price\n1,12 34\n", {"not a number"}));
  BOOST_TEST(close(read("id,price\n1,1.250\n"), {1, 1.25}, 0));
  BOOST_TEST(close(read("id;price\n1;1,250\n2;0,5\n"), {1, 2, 1.25, 0.5}, 0));
  BOOST_TEST(close(read("id;price\n1;1.250\n", {.decimal_mark = ','}), {1, 1250}, 0));
  BOOST_TEST(refuses("id;price\n1;1.25\n", {"decimal mark is ','"}, {.decimal_mark = ','}));
}

BOOST_AUTO_TEST_CASE(an_error_names_file_line_column_and_cause) {
  BOOST_TEST(refuses("id,price\n1,2\n\n3,$4\n", {"a.csv: line 4", "\"price\"", "\"$4\" is not a number"}));
  BOOST_TEST(refuses("id,price\n1,\n", {"line 2", "\"price\"", "no default"}));
  BOOST_TEST(refuses("id,price\n1,NaN\n", {"\"NaN\" is a missing value"}));
  BOOST_TEST(refuses("id,price\n1.5,2\n", {"\"id\"", "not an integer"}));
  BOOST_TEST(refuses("id,price\n2147483648,2\n", {"\"id\"", "int32"}));
  BOOST_TEST(refuses("id,price\n1,2,5\n", {"line 2", "3 cells", "header has 2"}));
  BOOST_TEST(refuses("id,price,note\n1,2\n", {"line 2", "2 cells"}));
  BOOST_TEST(refuses("id,cost\n1,2\n", {"lacks \"price\"", "\"id\", \"cost\""}));
  BOOST_TEST(refuses("id,PRICE,Price\n", {"more than one column", "\"price\""}));
  BOOST_TEST(refuses("", {"no header"}));
  BOOST_TEST(throws([&] { read_notes("id,note\n1,a\nid,note\n2,b\n"); }, {"line 3", "repeats the header"}));
  BOOST_TEST(refuses("id,price\n1,\"2\n3,4\n", {"line 2", "never closed"}));
  BOOST_TEST(refuses("id,price,note\n1,2,\"a\n3,4,\"b\"\n", {"line 2", "out of place"}));
  BOOST_TEST(refuses("id,price\n1,2" + std::string(99, '0'), {"line 2", "max_row_bytes"}, {.max_row_bytes = 50}));
  BOOST_TEST(refuses("id,price\n1,\"" + std::string(99, '\n'), {"line 2", "max_row_bytes"}, {.max_row_bytes = 50}));
}

BOOST_AUTO_TEST_CASE(every_missing_value_marker_takes_the_default) {
  // pandas' default `na_values`, then what C libraries print.
  for (const std::string marker :
       {"",    "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN",   "<NA>",
        "N/A", "NA",   "NULL",     "NaN", "None",    "n/a",      "nan",  "null", "+nan",   "-nan(ind)", "NAN(0x7)"}) {
    BOOST_TEST_INFO_SCOPE(marker);
    BOOST_TEST(close(read_prices("id;price\n1;0,5\n2;" + marker + "\n3;1,250\n"), {0.5, -1, 1.25}, 0));
    BOOST_TEST(refuses("id,price\n" + marker + ",1\n", {"line 2", "missing value"}));
  }
  BOOST_TEST(read_notes("note\nNone\n-nan\n") == "None/-nan/");
}

BOOST_AUTO_TEST_CASE(a_number_underflows_to_zero_and_overflow_is_an_error) {
  const std::string zeros(400, '0');
  for (const std::string& number : {std::string("1e-400"), std::string("1E-99999999999"), "0." + zeros + "1e+5"}) {
    BOOST_TEST_INFO_SCOPE(number);
    BOOST_TEST(close(read("id,price\n1," + number), {1, 0}, 0));
    BOOST_TEST(close(read_prices("price\n" + number), {0}, 0));
    BOOST_TEST(std::signbit(read("id,price\n1,-" + number).back()));
  }
  BOOST_TEST(read("id,price\n1,5e-324").back() == std::numeric_limits<double>::denorm_min());
  BOOST_TEST(refuses("id,price\n1,1e400", {"does not fit in"}));
  BOOST_TEST(refuses("id,price\n1,1" + zeros + "e-5", {"does not fit in"}));
  BOOST_TEST(refuses("id,price\n1e-400,1", {"not an integer"}));
  BOOST_TEST(throws([&] { read_prices("price\n1e39"); }, {"does not fit in float"}));
}

BOOST_AUTO_TEST_CASE(a_row_of_empty_cells_is_an_example_if_every_feature_can_be_missing) {
  for (const char delimiter : {',', ';', '\t', '|'}) {
    std::string text = "id,price\n,\n1,2\n\n,\n\"\",\"\"\n3,4\n,";
    std::ranges::replace(text, ',', delimiter);
    BOOST_TEST_INFO_SCOPE(text);
    BOOST_TEST(close(read_prices(text), {-1, 2, -1, -1, 4, -1}, 0));
    BOOST_TEST(close(read(text), {1, 3, 2, 4}, 0));
  }
  BOOST_TEST(read_notes("id,note\n1,a\n,\n") == "a//");
}

BOOST_AUTO_TEST_CASE(literal_quotes_never_merge_rows) {
  for (const char delimiter : {',', ';', '\t', '|'}) {
    const auto with_delimiter = [&](std::string text) {
      std::ranges::replace(text, ',', delimiter);
      return text;
    };
    BOOST_TEST_INFO_SCOPE(delimiter);
    BOOST_TEST(read_notes(with_delimiter("id,note\n1,5\" disk\n2,say \"a\"\n")) == "5\" disk/say \"a\"/");
    BOOST_TEST(read_notes(with_delimiter("id,note\n1,\"two\nlines\"\n")) == "two\nlines/");
    const std::string ambiguous = with_delimiter("id,note\n1,\"a\n2,b\n\n3,c\"\n4,d\n");
    BOOST_TEST(throws([&] { read_notes(ambiguous); }, {"line 2", "line 5", "CsvQuoting::none"}));
    BOOST_TEST(read_notes(ambiguous, {.quoting = CsvQuoting::none}) == "\"a/b/c\"/d/");
    BOOST_TEST(read_notes(ambiguous, {.quoting = CsvQuoting::rfc4180}) == with_delimiter("a\n2,b\n\n3,c/d/"));
  }
  BOOST_TEST(read_notes("id,note\n1,\"1 Main St\nAlbany, NY\"\n") == "1 Main St\nAlbany, NY/");
  BOOST_TEST(read_notes("id\tnote\n1\t\"No\" he said\n2\t\"a\tb\"\n") == "\"No\" he said/a\tb/");
  BOOST_TEST(read_notes("id|note\n1|\"No\", he said\n2|a;b\n") == "\"No\", he said/a;b/");
}

BOOST_AUTO_TEST_CASE(text_in_another_encoding_is_converted_or_refused) {
  const std::string text = "id,price,note\n1,2,tea\n3,4,caf\xE9 \x80";
  BOOST_TEST(throws([&] { read_notes(text); }, {"line 3", "caf\\xe9", "not valid UTF-8", "encoding"}));
  BOOST_TEST(read_notes(text, {.encoding = "WINDOWS-1252"}) == "tea/café €/");
  BOOST_TEST(close(read(text), {1, 3, 2, 4}, 0));
  BOOST_TEST(refuses("id,pr\xE9is\n", {"line 1", "not valid UTF-8"}));
  BOOST_TEST(refuses(text, {"\"no such encoding\""}, {.encoding = "no such encoding"}));
}

BOOST_AUTO_TEST_CASE(a_totals_row_is_refused) {
  const std::string rows = "note,price\na,1.5\nb,2\nc,4.5\n";
  for (const char* totals :
       {"Total,8", "GRAND TOTAL:,8.001", "East total,8", ",8", "Average,2.667", "Subtotal,8\nd,1"}) {
    BOOST_TEST_INFO_SCOPE(totals);
    BOOST_TEST(throws([&] { read_prices(rows + totals); }, {"line 5", "totals row"}));
    BOOST_TEST(throws([&] { read_notes(rows + totals); }, {"line 5", "totals row"}));
  }
  BOOST_TEST(read_notes(rows + "Total,8", {.allow_totals_rows = true}) == "a/b/c/Total/");
  BOOST_TEST(read_notes(rows + "total,3\nd,11") == "a/b/c/total/d/");
  BOOST_TEST(throws([&] { read_notes(rows + "total,3\nTotal,11"); }, {"line 6", "totals row"}));
  BOOST_TEST(close(read_prices("id,price\n1,1\n2,2\n,3\n"), {1, 2, 3}, 0));

  std::string long_file = "id;price\n";
  for (int id = 0; id < 3000; ++id) long_file += std::to_string(id) + ";0,5\n";
  BOOST_TEST(throws([&] { read_prices(long_file + "Yhteensä;1500\n"); }, {"line 3002", "totals row"}));
}

BOOST_AUTO_TEST_CASE(an_option_out_of_range_is_named_with_its_value) {
  BOOST_TEST(refuses("", {"decimal_mark", "got ';'"}, {.decimal_mark = ';'}));
  BOOST_TEST(refuses("", {"delimiter", "got '\"'"}, {.delimiter = '"'}));
  BOOST_TEST(refuses("", {"max_row_bytes", "got -3"}, {.max_row_bytes = -3}));
}

BOOST_AUTO_TEST_CASE(files_with_their_own_headers_make_a_data_set) {
  const auto signatures =
      dict(field<"size">(TensorSignature<float, batch, 2>{}.with_default({-1, -2})),
           field<"x">(TensorSignature<int, batch, 2>{}), field<"name">(TensorSignature<std::string, batch>{}));
  const CsvReader reader({write_file(folder / "a", "w,h,x_0,x_1,name\n1.5,,1,2,NA\nN/A,2,3,4,\"b,c\"\n"),
                          write_file(folder / "b", "name;x_1;x_0;h;w\n;6;5;0,5;3\n")},
                         signatures, {.columns = {{"size", {"w", "h"}}}});
  const auto all = *dataset(reader).batch(5).map(reader.parser()).prefetch().begin();
  BOOST_TEST(close(get<"size">(all), {1.5, -2, -1, 2, 3, 0.5}, 0));
  BOOST_TEST(close(get<"x">(all), {1, 2, 3, 4, 5, 6}, 0));
  BOOST_TEST(std::ranges::equal(get<"name">(all), StringArray<3>{"NA", "b,c", ""}));
  BOOST_TEST(std::ranges::distance(reader.batches(2)) == 2);
  BOOST_TEST(std::ranges::distance(dataset(reader).shuffle(1, 2).batch(2).shard(1, 2).map(reader.parser())) == 2);
}

BOOST_AUTO_TEST_SUITE_END()
