package view

import (
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// shown returns the findings as they are counted and printed.
func (v *View) shown(findings finding.List) finding.List {
	return v.Accepted.Silence(findings).Merged()
}

// clean masks secrets, and makes talward's commands work as they are printed.
func (v *View) clean(findings finding.List) finding.List {
	cleaned := v.shown(findings)
	for i := range cleaned {
		f := &cleaned[i]
		if v.showsAll() {
			*f = f.Whole()
		}
		v.shortened = v.shortened || len(f.Cut) > 0
		f.Message, f.Fix = v.Secrets.ScrubAbout(f.Source.File, f.Message), v.Commands.Complete(v.Secrets.ScrubAbout(f.Source.File, f.Fix))
	}
	return cleaned
}

// Findings prints findings. In JSON they are one object.
func (v *View) Findings(findings finding.List) {
	findings = v.clean(findings)
	if v.format == JSON {
		v.Object(struct {
			Findings finding.List `json:"findings"`
		}{findings})
		return
	}
	v.list(findings)
}

// planFindings is Findings with the plan's short hashes. A fix keeps its own, to work as it is printed.
func (v *View) planFindings(findings finding.List) {
	findings = v.clean(findings)
	for i := range findings {
		findings[i].Message = v.shortHashes(findings[i].Message, "")
	}
	v.list(findings)
}

// list prints findings that are clean.
func (v *View) list(findings finding.List) {
	for _, f := range findings {
		if v.format == Markdown {
			v.markdownFinding(f)
		} else {
			v.printf("%s\n", v.textFinding(f))
		}
	}
	if v.format == Markdown && len(findings) > 0 {
		v.printf("\n")
	}
}

var severityStyles = map[finding.Severity]style{finding.Error: red, finding.Warning: yellow, finding.Note: cyan}

func (v *View) subject(f finding.Finding) string {
	text := ""
	if f.Accepted {
		text = " (accepted)"
	}
	if f.Node != "" {
		text += " " + v.names(f.AllNodes())
	}
	return text
}

func (v *View) textFinding(f finding.Finding) string {
	indent := func(text, by string) string { return strings.ReplaceAll(printable(text), "\n", "\n"+by) }
	text := v.paint(severityStyles[f.Severity], string(f.Severity)+"["+string(f.Code)+"]") +
		v.paint(bold, oneLine(v.subject(f))) + ": " + indent(f.Message, "    ") + "\n"
	if f.Source.File != "" {
		text += "  " + v.paint(faint, oneLine(f.Source.String())) + "\n"
	}
	if f.Fix != "" && !f.Accepted {
		text += "  " + v.paint(green, "fix:") + " " + indent(f.Fix, "    ") + "\n"
	}
	return text
}

func (v *View) markdownFinding(f finding.Finding) {
	v.printf("- **%s** `%s`%s: %s", f.Severity, f.Code, escape(v.subject(f)), escape(f.Message))
	if f.Source.File != "" {
		v.printf(" (%s)", escape(f.Source.String()))
	}
	switch {
	case f.Fix == "" || f.Accepted:
		v.printf("\n")
	case strings.Contains(f.Fix, "\n"):
		v.printf("\n\n  %s\n", strings.ReplaceAll(strings.TrimSuffix(fenced("", f.Fix), "\n"), "\n", "\n  "))
	default:
		v.printf("\n  - Fix: %s\n", escape(f.Fix))
	}
}

// Check prints the result of talward check.
func (v *View) Check(findings finding.List, nodes int) {
	if v.Findings(findings); v.format == JSON {
		return
	}
	counts := map[finding.Severity]int{}
	for _, f := range v.shown(findings) {
		counts[f.Severity]++
	}
	if nodes > 0 {
		v.printf("Checked %s: ", Count(nodes, "node"))
	}
	v.printf("%s, %s, %s.\n",
		Count(counts[finding.Error], "error"), Count(counts[finding.Warning], "warning"), Count(counts[finding.Note], "note"))
}

// Written lists the files that a command wrote. Only JSON has the findings too.
func (v *View) Written(paths []string, findings finding.List) {
	if v.format == JSON {
		v.Object(struct {
			Findings finding.List `json:"findings"`
			Files    []string     `json:"files"`
		}{v.clean(findings), append([]string{}, paths...)})
		return
	}
	for _, path := range paths {
		if v.format == Markdown {
			v.printf("- wrote %s\n", escape(path))
		} else {
			v.printf("wrote %s\n", oneLine(path))
		}
	}
}
