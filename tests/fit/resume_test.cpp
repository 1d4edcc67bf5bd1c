#include <signal.h>

#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>

#include "fit/problem.hpp"
#include "fit/threaded_group.hpp"
#include "io/files.hpp"

namespace resume_test {

using namespace problem;
using support::throws;
namespace fs = std::filesystem;

struct Run : support::Scratch {
  fs::path checkpoint = folder / "checkpoint.safetensors";

  FitOptions options(IfExists if_exists = IfExists::resume) const {
    return {.epochs = 6, .keep_best = true, .folder = folder, .if_exists = if_exists, .threads = 1};
  }

  FitOptions stopping_at(Index step, IfExists if_exists = IfExists::resume) const {
    FitOptions result = options(if_exists);
    result.on_step = [step](FitStatus& status) { status.stop = status.history.steps == step; };
    return result;
  }

  /// The bytes of the variables and of the history, after a run in a new graph.
  static std::string outcome(const FitOptions& options) {
    const Model model;
    const History history = model.fit(options);
    return model.bits() + bits_of(history);
  }

  static std::string uninterrupted(FitOptions options) {
    options.folder.clear();
    options.if_exists = IfExists::refuse;
    options.checkpoint_steps.reset();
    return outcome(options);
  }

  Index saved_step() const { return fs::exists(checkpoint) ? std::stol(read_metadata(checkpoint).at("step")) : 0; }

  bool is_saving() const {
    const auto is_temporary = [](const fs::directory_entry& entry) { return entry.path().extension() == ".tmp"; };
    return std::ranges::any_of(fs::directory_iterator(folder), is_temporary);
  }
};

/// Has this process killed as soon as it writes past that many bytes of any file.
void die_at_byte(rlim_t size) {
  ::signal(SIGXFSZ, [](int) { ::raise(SIGKILL); });
  const rlimit limit{size, size};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

BOOST_FIXTURE_TEST_SUITE(resume, Run)

BOOST_AUTO_TEST_CASE(stopping_anywhere_and_resuming_changes_no_bit) {
  for (const Index step : {1, 8, 9, 21, 47}) {
    BOOST_TEST(Model().fit(stopping_at(step)).steps == step);
    BOOST_TEST(saved_step() == step);
  }
  const std::string whole = uninterrupted(options());
  BOOST_TEST((outcome(options()) == whole));
  BOOST_TEST((outcome(options()) == whole));  // with nothing left to do
}

BOOST_AUTO_TEST_CASE(the_best_weights_and_the_patience_outlast_a_resume) {
  FitOptions settings = stopping_at(20);
  settings.monitor = highest("loss");  // so that the first epoch stays the best
  settings.patience = 3;
  outcome(settings);
  settings.on_step = {};
  BOOST_TEST((outcome(settings) == uninterrupted(settings)));
  BOOST_TEST(saved_step() == 32);
}

BOOST_AUTO_TEST_CASE(a_run_killed_ten_times_ends_as_if_it_had_not_been) {
  FitOptions settings = options();
  settings.epochs = 40;
  settings.checkpoint_steps = 3;
  Random random(1);
  for (int kills = 0; kills < 10; ++kills) {
    const bool during_a_save = kills % 2 == 1;
    const Index start = saved_step();
    const std::uint64_t moment = random.bits();
    const pid_t child = ::fork();
    BOOST_REQUIRE(child >= 0);
    if (child == 0) {
      FitOptions doomed = settings;
      doomed.on_step = [&](FitStatus& status) {
        const Index step = status.history.steps;
        if (during_a_save && step > start + 3 && step % 3 == 0) die_at_byte(moment % fs::file_size(checkpoint));
        if (step == start + 20) ::pause();  // so that it cannot finish, however late the kill is
      };
      try {
        outcome(doomed);
      } catch (const std::exception& error) {
        std::puts(error.what());
      }
      ::_exit(1);
    }
    int status = 0;
    if (!during_a_save) {
      while (saved_step() == start) BOOST_REQUIRE(::waitpid(child, &status, WNOHANG) == 0);
      ::usleep(moment % 10'000);
      ::kill(child, SIGKILL);
    }
    ::waitpid(child, &status, 0);
    BOOST_REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    if (during_a_save) BOOST_TEST(is_saving());
  }
  BOOST_TEST((outcome(settings) == uninterrupted(settings)));
  BOOST_TEST(!is_saving());
}

BOOST_AUTO_TEST_CASE(an_interrupt_saves_and_returns_only_if_asked) {
  const auto handler = [] {
    struct sigaction action{};
    ::sigaction(SIGINT, nullptr, &action);
    return action.sa_handler;
  };
  const auto before = handler();
  FitOptions settings = options();
  settings.stop_on_interrupt = true;
  settings.on_step = [](FitStatus& status) {
    if (status.history.steps == 11) ::raise(SIGINT);
  };
  BOOST_TEST((Model().fit(settings).ending == Ending::interrupted));
  BOOST_TEST(saved_step() == 11);
  BOOST_TEST((handler() == before));
  {
    Model model;  // this time during validation, after a trial batch and the three that the resume fingerprints
    model.validation = model.validation.map([calls = std::make_shared<int>(0)](std::tuple<Points, Labels> examples) {
      if (++*calls == 5) ::raise(SIGTERM);
      return examples;
    });
    BOOST_TEST(model.fit(settings).epochs.size() == 1U);
    BOOST_TEST(saved_step() == 16);
  }
  settings = options();
  settings.on_step = [&](FitStatus&) { BOOST_TEST((handler() == before)); };
  BOOST_TEST((outcome(settings) == uninterrupted(options())));
}

BOOST_AUTO_TEST_CASE(a_streaming_state_resumes_too) {
  const auto train = [&](const FitOptions& settings) {
    const support::FreshGraph fresh;
    const auto x = input<float, batch, 2, 1>("x");
    const Tensor<float> loss = mean(x | gru<2, stateful>("rnn"));
    const auto data = dataset(support::random_array<float, 12, 2, 1>(1)).batch(3);
    FitOptions quiet = settings;
    quiet.log = nullptr;
    return bits_of(fit(inputs(x), loss, minimize(loss, SGD{}), data, quiet));
  };
  train(stopping_at(6));
  const std::string resumed = train(options());
  BOOST_TEST((resumed == train(options(IfExists::overwrite))));
}

BOOST_AUTO_TEST_CASE(a_resume_keeps_its_place_in_data_that_was_read_before) {
  const auto after_a_look = [](const FitOptions& settings, int looks) {
    const Model model;
    for (int i = 0; i < looks; ++i) model.training.begin();
    model.fit(settings);
    return model.bits();
  };
  after_a_look(stopping_at(11), 2);
  const std::string resumed = after_a_look(options(), 0);
  BOOST_TEST((resumed == after_a_look(options(IfExists::overwrite), 2)));
}

BOOST_AUTO_TEST_CASE(a_run_saved_in_version_1_resumes) {
  fs::copy(support::fixtures / "checkpoints/run_version_1.safetensors", checkpoint);
  FitOptions settings = options();
  Index taken = 0;
  settings.on_step = [&](FitStatus&) { ++taken; };
  const History history = Model().fit(settings);
  BOOST_TEST((taken == 48 - 11 && history.steps == 48));
  // What the program that wrote the file reached without stopping. Other instruction sets round differently.
  BOOST_TEST(history.epochs.at(5).training.values.at(0) == 0.347159, boost::test_tools::tolerance(1e-3));
}

BOOST_AUTO_TEST_CASE(a_stop_returns_the_best_weights_and_saves_the_last) {
  for (const bool by_signal : {false, true}) {
    const Model model;
    const auto weights = [] { return support::values_of(get_value(get_variable<float, 5, 16>("hidden/W"))); };
    std::vector<std::vector<double>> by_step;
    FitOptions settings = options(IfExists::overwrite);
    settings.monitor = highest("loss");  // so that the first epoch stays the best
    settings.stop_on_interrupt = true;
    settings.on_step = [&](FitStatus& status) {
      by_step.push_back(weights());
      status.stop = status.history.steps == 19 && !by_signal;
      if (status.history.steps == 19 && by_signal) ::raise(SIGINT);
    };
    model.fit(settings);
    BOOST_TEST(weights() == by_step.at(7));
    load(checkpoint);
    BOOST_TEST(weights() == by_step.at(18));
  }
}

BOOST_AUTO_TEST_CASE(a_resume_that_would_lose_or_misjudge_the_best_epoch_is_refused) {
  outcome(stopping_at(11));
  const auto saved = support::bytes_of(checkpoint);
  FitOptions settings = options();
  settings.keep_best = false;
  BOOST_TEST(throws([&] { outcome(settings); }, {"best weights", "keep_best"}));
  BOOST_TEST((support::bytes_of(checkpoint) == saved));
  outcome(stopping_at(11, IfExists::overwrite));
  settings = options();
  settings.monitor = highest("accuracy");
  BOOST_TEST(throws([&] { outcome(settings); }, {"the lowest validation loss, not the highest validation accuracy"}));
  const Model model;
  const auto unvalidated = [&] {
    fit(inputs(model.x, model.label), model.metrics, model.update, model.training, options());
  };
  BOOST_TEST(throws(unvalidated, {"not the lowest training loss"}));
}

BOOST_AUTO_TEST_CASE(a_sparse_model_learns_from_records_and_resumes) {
  // The label says whether "yes" is among the words. The last records have no words, so some batches have none.
  const fs::path shard = folder / "words.tfrecord";
  TFRecordWriter writer(shard);
  for (int i = 0; i < 40; ++i) {
    std::vector<std::string> words(i < 32 ? i % 3 : 0, "word" + std::to_string(i % 5));
    const bool has_yes = i < 32 && i % 2 == 0;
    if (has_yes) words.emplace_back("yes");
    writer.write(Example().add("words", words).add("label", has_yes ? 1 : 0).serialize());
  }
  writer.close();
  const auto train = [&](FitOptions settings) {
    const support::FreshGraph fresh;
    const auto signatures =
        dict(field<"words">(SparseSignature<std::string>{}), field<"label">(TensorSignature<int, batch>{}));
    const auto in = create_placeholders_from_signatures(signatures);
    const auto parse = create_example_parser_from_signatures(signatures);
    const Tensor logits = get<"words">(in) | hash_buckets<999>() | embedding_bag<999, 4>("bag") | dense<2>("out");
    const Tensor loss = softmax_cross_entropy(logits, get<"label">(in));
    const auto records = dataset(TFRecordReader(shard));
    settings.log = nullptr;
    return fit(inputs(in), {{"loss", loss}, {"accuracy", accuracy(logits, get<"label">(in))}},
               minimize(loss, Adam{.learning_rate = 0.05}), records.shuffle(1, 4).batch(3).map(parse).prefetch(),
               records.batch(8).map(parse), settings);
  };
  train(stopping_at(20));
  const History resumed = train(options());
  BOOST_TEST(resumed.epochs.back().training.examples == 40);
  BOOST_TEST(resumed.epochs.back().validation["accuracy"] == 1);
  BOOST_TEST((bits_of(resumed) == bits_of(train(options(IfExists::overwrite)))));
}

BOOST_AUTO_TEST_CASE(another_number_of_ranks_goes_on_from_the_same_batch) {
  outcome(stopping_at(11));
  std::vector<History> histories(3);
  support::Threaded::run(3, [&](Group& group) {
    FitOptions settings = stopping_at(19);
    settings.group = &group;
    histories[group.rank()] = Model().fit(settings);
  });
  for (const History& history : histories) BOOST_TEST(history.epochs.at(1).training.examples == 59);
  BOOST_TEST(read_metadata(checkpoint).at("batch") == "3");
  BOOST_TEST(Model().fit(options()).epochs.at(2).training.examples == 59);
}

BOOST_AUTO_TEST_CASE(a_fresh_run_overwrites_only_if_asked) {
  outcome(stopping_at(3, IfExists::refuse));
  const auto saved = support::bytes_of(checkpoint);
  std::ofstream(folder / "training/notes.txt") << "mine";
  BOOST_TEST(throws([&] { outcome(options(IfExists::refuse)); }, {folder.string(), "earlier run", "IfExists::resume"}));
  BOOST_TEST(support::bytes_of(checkpoint) == saved);

  FitOptions settings = stopping_at(2, IfExists::overwrite);
  outcome(settings);
  BOOST_TEST(saved_step() == 2);
  BOOST_TEST(std::ranges::distance(fs::directory_iterator(folder / "training")) == 2);

  settings = options();
  settings.on_step = [&](FitStatus&) { outcome(options(IfExists::overwrite)); };
  BOOST_TEST(throws([&] { outcome(settings); }, {"another run is using it"}));
  BOOST_TEST(saved_step() == 3);
}

BOOST_AUTO_TEST_CASE(more_epochs_than_a_finished_schedule_are_rejected) {
  const auto train = [&](Index epochs, Index last_step) {
    Model model;
    model.update = minimize(model.loss, Adam{.learning_rate = cosine_decay(0.03, 8)});
    FitOptions settings = stopping_at(last_step);
    settings.epochs = epochs;
    return model.fit(settings);
  };
  train(1, 8);
  BOOST_TEST(train(1, -1).epochs.size() == 1U);  // only its validation was left
  BOOST_TEST(throws([&] { train(2, -1); }, {"the learning rate is 0 at step 8"}));
}

BOOST_AUTO_TEST_CASE(the_lock_is_on_a_regular_file) {
  detail::Descriptor file;
  BOOST_REQUIRE(file.open(folder / ".lock", O_RDWR | O_CREAT, 0600) && ::flock(file.number(), LOCK_EX) == 0);
  BOOST_TEST(throws([&] { outcome(options()); }, {"another run is using it"}));
}

/// `data`, except that its batch number `count` over all passes, from 1, throws.
Batches make_failing(const Batches& data, int count) {
  return data.map([remaining = std::make_shared<int>(count)](std::tuple<Points, Labels> examples) {
    if (--*remaining == 0) throw Error("unreadable batch");
    return examples;
  });
}

Batches fill_with_nan(const Batches& data, Index max_batch_size) {
  return data.map([max_batch_size](Points x, Labels y) {
    if (y.size() <= max_batch_size) x(0, 0) = support::nan;
    return std::tuple(x, y);
  });
}

BOOST_AUTO_TEST_CASE(every_exception_saves_the_completed_steps) {
  const auto check_failure = [&](Index expected_step, const char* message,
                                 const std::function<void(Model&, FitOptions&)>& modify) {
    Model model;
    FitOptions settings = options();
    modify(model, settings);
    BOOST_TEST(throws([&] { model.fit(settings); }, {message}));
    BOOST_TEST(saved_step() == expected_step);
  };
  check_failure(5, "unreadable", [](Model& model, FitOptions&) { model.training = make_failing(model.training, 6); });
  check_failure(8, "validation metric loss is not finite",
                [](Model& model, FitOptions&) { model.validation = fill_with_nan(model.validation, 5); });
  check_failure(16, "unreadable",
                [](Model& model, FitOptions&) { model.validation = make_failing(model.validation, 6); });
  check_failure(24, "callback", [](Model&, FitOptions& settings) {
    settings.on_epoch = [](FitStatus& status) {
      if (status.position.epoch == 3) throw Error("callback");
    };
  });
  check_failure(24, "non-finite weights", [](Model&, FitOptions& settings) {
    settings.on_step = [](FitStatus&) {
      set_value(get_variable<float, 5, 16>("hidden/W"), full<5, 16>(support::nan));
      throw Error("non-finite weights");
    };
  });
  BOOST_TEST((outcome(options()) == uninterrupted(options())));
}

BOOST_AUTO_TEST_CASE(a_failed_event_write_saves_the_checkpoint) {
  FitOptions settings = options();
  settings.on_step = [&](FitStatus& status) {
    if (status.history.steps != 8) return;
    // Replaces this test's descriptor of the event file by a read-only one.
    const fs::path events = fs::canonical(fs::directory_iterator(folder / "training")->path());
    detail::Descriptor read_only;
    BOOST_REQUIRE(read_only.open(events, O_RDONLY));
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
      if (fs::read_symlink(entry) == events) ::dup2(read_only.number(), std::stoi(entry.path().filename()));
    }
  };
  BOOST_TEST(throws([&] { outcome(settings); }, {"tfevents"}));
  BOOST_TEST(saved_step() == 8);
  BOOST_TEST((outcome(options()) == uninterrupted(options())));
}

BOOST_AUTO_TEST_CASE(an_overwrite_that_cannot_train_keeps_the_earlier_run) {
  outcome(stopping_at(3));
  const auto expected = support::bytes_of(checkpoint);
  const fs::path events = fs::directory_iterator(folder / "training")->path();
  for (const bool is_readable : {false, true}) {
    Model model;
    model.training = is_readable ? fill_with_nan(model.training, 8) : make_failing(model.training, 1);
    BOOST_CHECK_THROW(model.fit(options(IfExists::overwrite)), Error);
    BOOST_TEST((support::bytes_of(checkpoint) == expected && fs::exists(events)));
  }
}

BOOST_AUTO_TEST_CASE(duplicate_signals_and_overlapping_runs_share_the_handlers) {
  const auto original_handler = ::signal(SIGTERM, SIG_IGN);
  std::optional<detail::Interrupts> earlier_run(std::in_place, true);
  FitOptions settings = options();
  settings.stop_on_interrupt = true;
  settings.on_step = [&](FitStatus&) {
    earlier_run.reset();
    ::raise(SIGTERM);
    ::raise(SIGTERM);
  };
  BOOST_TEST((Model().fit(settings).ending == Ending::interrupted));
  BOOST_TEST(saved_step() == 1);
  BOOST_TEST((::signal(SIGTERM, original_handler) == SIG_IGN));
}

BOOST_AUTO_TEST_CASE(other_validation_data_selects_the_best_epoch_again) {
  const Batches mislabeled = examples(3, 21).batch(8).map([](Points x, Labels y) {
    for (int& label : y) label = (label + 1) % 3;
    return std::tuple(x, y);
  });
  for (const bool keeps_best : {true, false}) {
    FitOptions settings = stopping_at(20, IfExists::overwrite);
    settings.keep_best = keeps_best;
    settings.patience = 3;
    {
      Model model;
      model.validation = mislabeled;
      model.fit(settings);
    }
    settings.on_step = {};
    settings.if_exists = IfExists::resume;
    BOOST_TEST(*Model().fit(settings).best_epoch >= 2);
    Model model;
    model.validation = mislabeled;
    settings.epochs = 7;
    const History history = model.fit(settings);
    const double actual = evaluate(inputs(model.x, model.label), model.metrics, mislabeled)["loss"];
    BOOST_TEST(history.epochs.at(keeps_best ? *history.best_epoch : 6).validation["loss"] == actual);
    BOOST_TEST(history.epochs.at(*history.best_epoch).validation["loss"] > 1.1);  // worse than chance
  }
}

BOOST_AUTO_TEST_CASE(other_training_data_is_rejected_within_an_epoch) {
  const auto train = [&](const Batches& data, const FitOptions& settings) {
    Model model;
    model.training = dataset([data] { return data.epoch(0); });  // has no size
    return model.fit(settings);
  };
  train(examples(1, 59).batch(8), stopping_at(11));
  for (const Batches& other : {examples(1, 59).batch(4), examples(1, 59).shuffle(1).batch(8), examples(1, 16).batch(8)})
    BOOST_TEST(throws([&] { train(other, options()); }, {"training data", "batch size"}));

  const Batches augmented = examples(1, 59).batch(8).map([count = std::make_shared<int>(0)](Points x, Labels y) {
    x(0, 4) = static_cast<float>(++*count);
    return std::tuple(x, y);
  });
  FitOptions settings = options();
  settings.epochs = 2;
  BOOST_TEST(train(augmented, settings).epochs.at(1).training.examples == 59);
  BOOST_TEST(train(examples(1, 59).batch(4), options()).epochs.at(2).training.examples == 59);
}

BOOST_AUTO_TEST_CASE(another_run_s_checkpoint_is_refused_and_load_reads_one) {
  outcome(stopping_at(3));
  const auto changed = [&](const std::function<void(Model&)>& change) {
    return [=, this] {
      Model model;
      change(model);
      model.fit(options());
    };
  };
  BOOST_TEST(throws(changed([](Model& model) { model.metrics.pop_back(); }), {"{loss, accuracy}, not {loss}"}));
  BOOST_TEST(throws(changed([](Model& model) { model.update = minimize(model.loss, Adam{}); }), {"missing", "Adam_1"}));
  BOOST_TEST(throws(changed([](Model& model) { model.training = examples(1, 59).batch(4); }), {"8 batches, not 15"}));

  const Model model;
  BOOST_TEST(load(checkpoint).loaded.size() > 6U);
  save(checkpoint);
  BOOST_TEST(throws([&] { model.fit(options()); }, {"not a checkpoint that this fit can resume"}));
  fs::resize_file(checkpoint, 100);
  BOOST_TEST(throws([&] { model.fit(options()); }, {"checkpoint.safetensors", "cut short"}));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_with_an_impossible_count_is_refused) {
  outcome(stopping_at(11));
  const auto sound = support::bytes_of(checkpoint);
  const Metadata metadata = read_metadata(checkpoint);
  const auto refuses = [&]<class T>(const char* name, Index position, T value) {
    const NamedArrays damaged = read_safetensors(sound);
    damaged.at(name).buffer().template as<T>()[position] = value;
    write_safetensors(checkpoint, damaged, metadata);
    return throws([&] { outcome(options()); }, {"it is damaged"});
  };
  for (const Index counter : {0, 1, 3, 4, 5}) BOOST_TEST(refuses(".fit/counters", counter, INT64_MAX));
  for (const double count : {1e300, -1.0, double{support::nan}}) {
    for (const Index column : {0, 1, 4}) BOOST_TEST(refuses(".fit/epochs", column, count));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace resume_test
