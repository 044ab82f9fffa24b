#include <tenfold/error.h>
#include <tenfold/formats.h>
#include <tenfold/text.h>
#include <tenfold/version.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <map>
#include <new>

#include "cli/commands.h"
#include "cli/completion.h"

namespace tenfold::cli {
namespace {

void set_limit(Limits& limits, std::string_view assignment) {
  const std::map<std::string_view, std::uint64_t*> fields{
      {"max_rank", &limits.max_rank},
      {"max_nesting", &limits.max_nesting},
      {"max_tensors", &limits.max_tensors},
      {"max_header_bytes", &limits.max_header_bytes}};
  const auto equals = assignment.find('=');
  const auto field = fields.find(assignment.substr(0, equals));
  if (equals == std::string_view::npos || field == fields.end())
    throw Error(ErrorKind::invalid_argument,
                "--limit takes a limit's name and a number, as in max_tensors=1000; see --help");
  *field->second = parse_size(assignment.substr(equals + 1));
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tenfold " + std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n"
        "  tenfold ls model.gguf --tree\n"
        "  tenfold ls hf://openai/whisper-tiny\n"
        "  tenfold convert model.pt model.safetensors --dtype bf16\n"
        "  tenfold diff model.pt model.safetensors --rtol 0.01\n\n"
        "Exit status: 0 fine, 1 verify found damage or diff a difference, 2 any other failure.");
    add_common_options(app_);
    add_command("ls", "List the tensors and metadata, reading only headers", ls,
                "  tenfold ls ./whisper-tiny --tree\n"
                "  tenfold ls model.zt --include '*.bias' --json")
        .add_flag("--tree", arguments_.tree, "Group by module, and show repeated layers once");
    CLI::App& shower = add_command("show", "Print a tensor or a slice of it, as NumPy would", show,
                                   "  tenfold show model.gguf 'token_embd.weight[0:4, ::2]'");
    shower.add_option("NAME", arguments_.expression, "A tensor, perhaps with indices")
        ->type_name("");
    add_dequantize_flag(shower);
    shower.remove_option(shower.get_option("--json"));
    CLI::App& summariser =
        add_command("stats", "Summarise the values, and find NaN and Inf", stats,
                    "  tenfold stats checkpoint.pt --include 'model.*' --html stats.html");
    add_dequantize_flag(summariser);
    add_html_option(summariser);
    add_command("verify", "Read everything, and check structure and checksums", verify,
                "  tenfold verify model.zt\n"
                "  tenfold verify ./model --json");
    add_diff_options(
        add_command("diff", "Compare two files by name and value, whatever their formats", diff,
                    "  tenfold diff before.pt after.safetensors --rename '^module\\.='\n"
                    "  tenfold diff f16.gguf q8_0.gguf --atol 0.01 --html diff.html"));
    add_command("hash", "Print a digest of the names and values, whatever the format", hash,
                "  tenfold hash model.safetensors")
        .add_option("--algorithm", arguments_.algorithm, "xxh3 (default) or sha256")
        ->option_text("NAME");
    add_convert_options(
        add_command("convert", "Write a model or its tensors in another format or type", convert,
                    "  tenfold convert model.pt model.safetensors --dtype bf16\n"
                    "  tenfold convert ./model-awq out/ --dequantize --dtype bf16\n"
                    "  tenfold convert base/ tuned.gguf --lora adapter/ --quantize q4_k_m\n"
                    "  tenfold convert a.npz b.npz both.zt --rename '^old=new' --dry-run"));
    add_blend_options(
        add_command("blend", "Average or interpolate models of the same shape", blend,
                    "  tenfold blend step-1000/ step-2000/ step-3000/ averaged/\n"
                    "  tenfold blend a/ b/ out/ --method slerp --weights 0.7,0.3\n"
                    "  tenfold blend math/ code/ out/ --method add --base-model base/"));
    app_.add_subcommand("completion", "Print a script that completes commands in a shell")
        ->footer("Example:\n  source <(tenfold completion bash)")
        ->add_option("SHELL", shell_, "bash, zsh or fish")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}))
        ->option_text(" ");
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      throw Error(ErrorKind::invalid_argument, std::string(error.what()) + "; see --help");
    }
    if (!shell_.empty()) {
      console_.result(completion_script(shell_, usages()));
      return static_cast<int>(Exit::ok);
    }
    if (command_ == nullptr) {
      std::cerr << app_.help();
      return static_cast<int>(Exit::failed);
    }
    console_ = Console(quiet_);
    arguments_.open.execution = arguments_.save.execution = console_.execution(threads_);
    return static_cast<int>(command_(arguments_, console_));
  }

  Console& console() { return console_; }

 private:
  using Command = Exit (*)(const Arguments&, Console&);

  CLI::App& add_command(const std::string& name, const std::string& description, Command command,
                        const std::string& examples) {
    CLI::App& app = *app_.add_subcommand(name, description);
    app.footer("Examples:\n" + examples);
    app.callback([this, command] { command_ = command; });
    if (command != convert && command != blend) {
      app.add_option(command == diff ? "A" : "SRC", arguments_.source,
                     "A tensor file, an index.json, a model folder or a URL")
          ->required()
          ->type_name("");
    }
    app.add_flag("--json", arguments_.json, "Print the result as JSON");
    add_common_options(app);
    return app;
  }

  std::vector<Usage> usages() {
    std::string writable;
    for (const FormatInfo& format : all_formats()) {
      if (format.is_writable) writable.append(writable.empty() ? "" : " ").append(format.id);
    }
    const std::map<std::string, std::string> values{
        {"format", writable},
        {"dtype", "bfloat16 float16 float32 float64 float8_e4m3fn float8_e5m2"},
        {"cast", "exact round saturate"},
        {"algorithm", "xxh3 sha256"},
        {"method", "linear slerp add"},
        {"quantize",
         "q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m q6_k "
         "fp8_dynamic fp8_block"}};
    std::vector<Usage> usages;
    for (const CLI::App* command : app_.get_subcommands({})) {
      Usage& usage = usages.emplace_back(command->get_name(), command->get_description());
      for (const CLI::Option* option : command->get_options()) {
        for (const std::string& name : option->get_lnames())
          usage.flags.push_back({name, option->get_description(),
                                 option->get_items_expected_max() != 0,
                                 values.contains(name) ? values.at(name) : ""});
      }
    }
    return usages;
  }

  static void add_repeatable(CLI::App& app, const char* flag, const char* placeholder,
                             std::vector<std::string>& values, const std::string& help) {
    const auto append = [&values](const std::string& given) { values.push_back(given); };
    app.add_option_function<std::string>(flag, append, help + "; repeatable")
        ->trigger_on_parse()
        ->option_text(placeholder);
  }

  void add_html_option(CLI::App& app) {
    app.add_option("--html", arguments_.html, "Also write a web page")->option_text("FILE");
  }

  void add_dequantize_flag(CLI::App& app) {
    app.add_flag("--dequantize", arguments_.open.dequantize,
                 "Take quantized weights by their values");
  }

  void add_diff_options(CLI::App& app) {
    app.add_option("B", arguments_.other, "The file to compare it with")->required()->type_name("");
    app.add_option("--atol", arguments_.atol, "Allow this absolute error, and other dtypes")
        ->option_text("X");
    app.add_option("--rtol", arguments_.rtol, "Allow this error relative to B, and other dtypes")
        ->option_text("X");
    add_repeatable(app, "--rename", "REGEX=TEXT", arguments_.rename, "Rename A's tensors first");
    app.add_flag("--metadata", arguments_.metadata, "Metadata and plain values must be equal too");
    add_dequantize_flag(app);
    add_html_option(app);
  }

  void add_blend_options(CLI::App& app) {
    app.add_option("--method", arguments_.method, "linear (default), slerp or add")
        ->option_text("NAME");
    app.add_option("--weights", arguments_.weights, "One for each source, as in 0.3,0.7")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("W,...");
    app.add_option("--base-model", arguments_.base_model,
                   "add: the model that the sources were tuned from")
        ->option_text("SRC");
    add_convert_options(app);
  }

  void add_common_options(CLI::App& app) {
    app.add_option("--select", arguments_.open.select,
                   "Take one branch of a checkpoint, such as model, as the whole")
        ->option_text("BRANCH");
    add_repeatable(app, "--include", "GLOB", arguments_.open.include,
                   "Take only tensors whose names match");
    add_repeatable(app, "--exclude", "GLOB", arguments_.open.exclude,
                   "Leave out tensors whose names match");
    Limits& limits = arguments_.open.limits;
    app.add_option("--formats", limits.formats, "Open only these formats, as in safetensors,gguf")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("IDS");
    app.add_option_function<std::string>(
           "--limit", [&limits](const std::string& given) { set_limit(limits, given); },
           "Set max_rank, max_nesting, max_tensors or max_header_bytes; repeatable")
        ->trigger_on_parse()
        ->option_text("NAME=N");
    app.add_option("--threads", threads_, "Use at most N threads (default: every usable CPU)")
        ->option_text("N");
    app.add_flag("-q,--quiet", quiet_, "Print no warnings, progress or reports of success");
  }

  void add_convert_options(CLI::App& app) {
    SaveOptions& save = arguments_.save;
    const auto add_parsed = [&](const char* flag, const char* placeholder, auto& field, auto parse,
                                const char* help) {
      app.add_option_function<std::string>(
             flag, [&field, parse](const std::string& text) { field = parse(text); }, help)
          ->option_text(placeholder);
    };
    app.add_option("PATHS", arguments_.paths,
                   "SRC... DST: one or more sources, then the file or folder to write")
        ->required()
        ->option_text(" ");
    app.add_option("--format", save.format, "The format to write (default: by DST's extension)")
        ->option_text("ID");
    add_parsed("--dtype", "T", save.dtype, parse_dtype,
               "Cast floating tensors, as in bf16, f16 or float8_e4m3fn");
    add_parsed("--cast", "POLICY", save.cast, parse_casting, "exact, round (default) or saturate");
    add_parsed("--max-shard-size", "SIZE", save.max_shard_size, parse_size,
               "Split into shards and an index, as in 5GB");
    add_parsed("--align", "N", save.align, parse_size, "Start tensors at multiples of N bytes");
    app.add_flag("--compress{default}", save.compress, "Compress; --compress=METHOD picks how");
    app.add_flag("--dequantize", save.dequantize, "Write quantized tensors as floats");
    app.add_option("--quantize", save.quantize,
                   "A recipe such as q4_k_m or q8_0; for a model folder, fp8_dynamic or fp8_block")
        ->option_text("Q");
    app.add_option("--imatrix", arguments_.imatrix,
                   "Quantize a GGUF model by this importance matrix")
        ->option_text("FILE");
    add_repeatable(app, "--tensor-type", "GLOB=T", arguments_.tensor_type,
                   "Give matching tensors a dtype, a block type or keep");
    add_repeatable(app, "--lora", "ADAPTER[:X]", arguments_.lora,
                   "Merge a LoRA adapter, at strength X");
    app.add_option("--config-from", arguments_.config_from,
                   "Make a model, with this one's config and tokenizer")
        ->option_text("MODEL");
    app.add_flag("--tensors-only", arguments_.tensors_only, "Take only the tensors from a model");
    app.add_flag("--densify", save.densify, "Write sparse tensors as dense");
    auto* external = app.add_flag_callback(
        "--external-data", [&save] { save.external_data = true; },
        "ONNX: put the weights in DST.data");
    app.add_flag_callback(
           "--inline-data", [&save] { save.external_data = false; }, "ONNX: put the weights in DST")
        ->excludes(external);
    add_parsed("--base", "FILE", save.base, std::identity(),
               "zt: refer to the tensors that FILE holds already");
    add_repeatable(app, "--rename", "REGEX=TEXT", arguments_.rename, "Replace matches in names");
    add_repeatable(app, "--meta", "KEY=VALUE", arguments_.meta,
                   "Set metadata; KEY= removes, KEY:TYPE=VALUE gives a type");
    add_repeatable(app, "--meta-file", "KEY=FILE", arguments_.meta_file,
                   "Set metadata to a file's text");
    app.add_flag("--checksum", save.checksum, "Store a digest of each tensor, for verify");
    app.add_flag("--append", save.append, "zt: add the tensors to DST");
    app.add_flag("--strict", save.strict, "Fail if anything at all would be left out");
    app.add_flag("--sync", save.durable, "Sync to disk before finishing");
    app.add_flag("--dry-run", arguments_.dry_run, "Print the plan and write nothing");
    app.add_flag("-f,--force", arguments_.force, "Replace DST if it exists");
  }

  CLI::App app_{"Opens, checks and converts tensor files.", "tenfold"};
  Console console_{false};
  Arguments arguments_;
  Command command_ = nullptr;
  std::string shell_;
  unsigned threads_ = 0;
  bool quiet_ = false;
};

}  // namespace
}  // namespace tenfold::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr fails too.
  using namespace tenfold::cli;
  CommandLine command_line;
  int status = static_cast<int>(Exit::failed);
  try {
    status = command_line.run(argc, argv);
  } catch (const tenfold::Error& error) {
    command_line.console().error(error);
  } catch (const std::bad_alloc&) {
    command_line.console().error("out of memory");
  } catch (const std::exception& error) {
    command_line.console().error(error.what());
  }
  deliver_interrupt();
  return status;
}
