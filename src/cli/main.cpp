#include <tenfold/error.h>
#include <tenfold/text.h>
#include <tenfold/version.h>

#include <algorithm>
#include <iostream>
#include <new>

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/flags.h"
#include "cli/help.h"

namespace tenfold::cli {
namespace {

struct Command {
  Usage usage;
  Exit (*run)(const Arguments&, Console&);
  /// Adds the flags that not every command has; null if there are none.
  void (Flags::*add_flags)();
};

std::vector<Command> all_commands() {
  return {
      {{"ls", "List the tensors and metadata, reading only headers", "SRC... [FLAGS]",
        "  tenfold ls ./whisper-tiny --tree\n"
        "  tenfold ls model.gguf --sort size --top 10\n"
        "  tenfold ls model.zt --include '*.bias' --json"},
       ls,
       &Flags::add_for_ls},
      {{"show", "Print a tensor, a slice, a metadata key or a plain value", "SRC [NAME] [FLAGS]",
        "  tenfold show model.gguf 'token_embd.weight[0:4, ::2]'\n"
        "  tenfold show model.gguf tokenizer.chat_template\n"
        "  tenfold show checkpoint.pt optimizer.param_groups"},
       show,
       &Flags::add_for_show},
      {{"stats", "Summarise the values, and find NaN and Inf", "SRC [FLAGS]",
        "  tenfold stats checkpoint.pt --check --top 10\n"
        "  tenfold stats checkpoint.pt --select model --html stats.html"},
       stats,
       &Flags::add_for_stats},
      {{"verify", "Read everything, and check structure and checksums", "SRC... [FLAGS]",
        "  tenfold verify *.zt\n"
        "  tenfold verify ./model --json"},
       verify,
       nullptr},
      {{"diff", "Compare two files by name and value, whatever their formats", "A B [FLAGS]",
        "  tenfold diff before.pt after.safetensors --rename '^module\\.='\n"
        "  tenfold diff base/ awq/ --dequantize --top 10\n"
        "  tenfold diff f16.gguf q8_0.gguf --atol 0.01 --html diff.html"},
       diff,
       &Flags::add_for_diff},
      {{"hash", "Print a digest of the names and values, whatever the format", "SRC... [FLAGS]",
        "  tenfold hash model.pt model.safetensors"},
       hash,
       &Flags::add_for_hash},
      {{"convert", "Write a model or its tensors in another format or type", "SRC... DST [FLAGS]",
        "  tenfold convert model.pt model.safetensors --dtype bf16\n"
        "  tenfold convert ./model-awq out/ --dequantize --dtype bf16\n"
        "  tenfold convert base/ tuned.gguf --lora adapter/ --quantize q4_k_m\n"
        "  tenfold convert a.npz b.npz both.zt --rename '^old=new' --dry-run"},
       convert,
       &Flags::add_for_convert},
      {{"blend", "Average or interpolate models of the same shape", "SRC... DST [FLAGS]",
        "  tenfold blend step-1000/ step-2000/ step-3000/ averaged/\n"
        "  tenfold blend a/ b/ out/ --method slerp --weights 0.7,0.3\n"
        "  tenfold blend math/ code/ out/ --method add --base-model base/"},
       blend,
       &Flags::add_for_blend},
      {{"completion", "Print a script that completes commands in a shell", "bash|zsh|fish",
        "  source <(tenfold completion bash)"},
       nullptr,
       nullptr}};
}

/// Setting up every command's flags takes a tenth of a short run. So if the first argument names a
/// command that works on files, the others are left out.
std::vector<Command> commands_for(std::string_view first_argument) {
  std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    if (command.usage.command == first_argument && command.run != nullptr) return {command};
  }
  return commands;
}

class CommandLine {
 public:
  explicit CommandLine(std::string_view first_argument) : commands_(commands_for(first_argument)) {
    app_.set_version_flag("--version", "tenfold " + std::string(version()));
    app_.require_subcommand(0, 1);
    Flags(app_, arguments_).add_common();
    for (const Command& command : commands_) add(command);
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      const Command* command = chosen();
      console_.result(command != nullptr ? help_for(usage_of(*command)) : help_for_all(usages()));
      return static_cast<int>(Exit::ok);
    } catch (const CLI::Success& asked_version) {
      return app_.exit(asked_version);
    } catch (const CLI::ParseError& error) {
      if (const auto words = app_.remaining(); chosen() == nullptr && !words.empty())
        throw Error(ErrorKind::invalid_argument,
                    "there is no command \"" + printable(words[0]) + "\"; see --help");
      throw Error(ErrorKind::invalid_argument, std::string(error.what()) + "; see --help");
    }
    const Command* command = chosen();
    if (command == nullptr) {
      std::cerr << help_for_all(usages());
      return static_cast<int>(Exit::failed);
    }
    if (command->run == nullptr) {
      console_.result(completion_script(shell_, usages()));
      return static_cast<int>(Exit::ok);
    }
    console_ = Console(arguments_.quiet);
    arguments_.open.execution = arguments_.save.execution = console_.execution(arguments_.threads);
    return static_cast<int>(command->run(arguments_, console_));
  }

  Console& console() { return console_; }

 private:
  void add(const Command& command) {
    CLI::App& app = *app_.add_subcommand(command.usage.command);
    if (command.run == nullptr) {
      app.add_option("SHELL", shell_)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
      return;
    }
    if (command.usage.arguments.starts_with("SRC...")) {
      app.add_option("SRC", arguments_.paths)->required();
    } else {
      app.add_option(command.run == diff ? "A" : "SRC", arguments_.source)->required();
    }
    if (command.run == diff) app.add_option("B", arguments_.other)->required();
    if (command.run == show) app.add_option("NAME", arguments_.expression);
    Flags flags(app, arguments_);
    if (command.add_flags != nullptr) (flags.*command.add_flags)();
    flags.add_common();
    if (command.run != show) flags.add_json();
  }

  /// Null if the command line names none.
  const Command* chosen() const {
    const auto found = std::ranges::find_if(
        commands_, [&](const Command& each) { return app_.got_subcommand(each.usage.command); });
    return found != commands_.end() ? &*found : nullptr;
  }

  Usage usage_of(const Command& command) const {
    Usage usage = command.usage;
    usage.flags = flags_of(*app_.get_subcommand(usage.command));
    return usage;
  }

  std::vector<Usage> usages() const {
    std::vector<Usage> all;
    all.reserve(commands_.size());
    for (const Command& command : commands_) all.push_back(usage_of(command));
    return all;
  }

  std::vector<Command> commands_;
  CLI::App app_{"", "tenfold"};
  Console console_{false};
  Arguments arguments_;
  std::string shell_;
};

}  // namespace
}  // namespace tenfold::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr fails too.
  using namespace tenfold::cli;
  CommandLine command_line(argc > 1 ? argv[1] : "");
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
