#include "base/text.h"
#include "cli/manual/manual.h"

namespace oomless::cli {
namespace {

constexpr std::string_view closing_sections = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
The answer is no: it does not fit, or there is a regression or a finding of severity error.
.TP
.B 2
Bad usage or bad input.
The message names the file, the place and the cause.
.SH ENVIRONMENT
.TP
.BR {}CUDA_VISIBLE_DEVICES
Read as the engine reads them.
.TP
.BR HF_TOKEN ", " HF_HOME ", " HF_ENDPOINT ", " HF_HUB_OFFLINE
For models on the Hugging Face Hub, of which only the headers are read.
.TP
.B OOMLESS_API_KEY
A key, in place of
.BR \-\-api\-key .
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
.TP
.I ~/.local/state/oomless
The flight records of
.BR serve ,
unless
.B XDG_STATE_HOME
names another place.
.SH SEE ALSO
The guides and the reference are in
.IR share/doc/oomless ,
under the prefix of the installation.
)";

/// One line of text, in which nothing is a request or an escape.
std::string roff(std::string_view text) {
  std::string line = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char c : text) {
    if (c == '-') line += '\\';
    line += c == '\\' ? std::string("\\e") : std::string(1, c);
  }
  return line;
}

std::string section_of(const Verb& verb) {
  std::string text = fmt::format(".SS oomless {}\n{}.\n", verb.name, roff(verb.summary));
  for (const Option& option : verb.options) {
    const std::string value =
        option.placeholder.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(option.placeholder));
    text += fmt::format(".TP\n\\fB{}\\fR{}\n{}.\n", roff(option.name),
                        option.is_positional() ? "" : value, roff(option.help));
  }
  text += ".PP\n.nf\n";
  for (const std::string_view line : split(verb.examples, '\n')) text += roff(line) + "\n";
  return text + ".fi\n";
}

}  // namespace

std::string man_page(std::span<const Verb> verbs, std::string_view version) {
  std::string page = fmt::format(R"(.TH OOMLESS 1 "" "oomless {}"
.nh
.ad l
.SH NAME
oomless, kubectl\-oomless \- {}
.SH SYNOPSIS
\fBoomless\fR \fIVERB\fR [\fIOPTIONS\fR] [\fB\-\-\fR \fIENGINE COMMAND\fR]
.SH DESCRIPTION
{}
The engine is recognised from that command and its environment:
{}.
.PP
A \fISIZE\fR is written as 24GiB, 24 GB, 16Gi or 512M, and a \fITIME\fR as 30s or 5m.
With \fB\-\-json\fR a verb prints one object on standard output;
progress and warnings go to standard error.
.SH VERBS
)",
                                 version, purpose, roff(grammar),
                                 in_series(engine::list_engines(&engine::Traits::title), "or"));
  for (const Verb& verb : verbs) page += section_of(verb);
  std::string variables;
  for (const std::string& prefix : engine::list_engines(&engine::Traits::variable_prefix))
    variables += prefix + R"(* ", " )";
  return page + fmt::format(closing_sections, variables);
}

}  // namespace oomless::cli
