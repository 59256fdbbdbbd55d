#include "engine/torch/python_engine.h"

#include <algorithm>

#include "base/text.h"
#include "engine/listen_config.h"
#include "engine/settings_list.h"

namespace oomless::engine::torch {

Result<Environment> PythonEngine::settings(const Command& command, Library& library) const {
  Environment all = variables_with_prefix(command, fmt::format("{}_", name()));
  for (const auto& [variable, value] : command.environment) {
    if (variable.ends_with("_ALLOC_CONF")) all[variable] = value;
  }
  for (const auto& [flag, value] : TRY(Flags::read(command, line_.aliases, library)).all())
    all["--" + flag] = value;
  return all;
}

Result<Command> PythonEngine::with_flag(Command command, const std::string& flag,
                                        const std::string& value) const {
  std::string bare(without_dashes(flag));
  if (!is_one_of(value, {"on", "off"}) || lists_word(line_.on_off_flags, bare)) {
    set_flag(command, line_.aliases, bare, value);
    return command;
  }
  std::ranges::replace(bare, '_', '-');
  for (const std::string& spelling : {bare, "no-" + bare})
    remove_flag(command, line_.aliases, spelling, /*has_a_value=*/false);
  if (value == "on") {
    set_flag(command, line_.aliases, bare);
  } else if (line_.negates_switches) {
    set_flag(command, line_.aliases, "no-" + bare);
  }
  return command;
}

Result<ListenConfig> PythonEngine::listen_config(const Command& command, Library& library) const {
  Flags flags = TRY(Flags::read(command, "", library));
  for (const std::string_view flag : {"uds", "ssl-ca-certs", "ssl-keyfile-password"}) {
    if (flags.text(flag)) return fail("the gateway cannot take over --{}", flag);
  }
  const std::uint16_t port =
      TRY(at("--port", parse_port(flags.text("port").value_or(std::string(line_.default_port)))));
  ListenConfig config{.host = flags.text("host").value_or(std::string(line_.default_host)),
                      .port = port,
                      .keys = flags.list("api-key"),
                      .certificate_file = flags.text("ssl-certfile").value_or(""),
                      .private_key_file = flags.text("ssl-keyfile").value_or("")};
  if (config.keys.empty() && !line_.key_variable.empty()) {
    const std::string key = command.variable(line_.key_variable).value_or("");
    if (!key.empty()) config.keys.push_back(key);
  }
  if (!config.keys.empty() && !line_.admin_key_flag.empty())
    std::ranges::move(flags.list(line_.admin_key_flag), std::back_inserter(config.keys));
  return config;
}

Command PythonEngine::moved_to_port(Command command, std::uint16_t port) const {
  for (const std::string_view flag : {"ssl-certfile", "ssl-keyfile"})
    remove_flag(command, "", flag);
  set_flag(command, "", "host", "127.0.0.1");
  set_flag(command, "", "port", std::to_string(port));
  return command;
}

void PythonEngine::set_number(Command& command, std::string_view flag, std::uint64_t value) const {
  set_flag(command, line_.aliases, flag, std::to_string(value));
}

}  // namespace oomless::engine::torch
