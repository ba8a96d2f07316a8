// Package output writes what the commands print: tables, JSON and YAML.
package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// ErrFinding is returned by a command that has worked, and has already printed that something is not ready.
var ErrFinding = errors.New("something is not ready")

// The values of --output.
const (
	FormatTable      = ""
	FormatWide       = "wide"
	FormatJSON       = "json"
	FormatYAML       = "yaml"
	FormatEnv        = "env"
	FormatProperties = "properties"
	FormatHadoopXML  = "hadoop-xml"
)

// formatFlag is --output. It refuses a bad value before anything is asked of the cluster.
type formatFlag struct {
	value   *string
	allowed []string
}

// AddFormatFlag gives a command the flag --output, and stores its value in format.
func AddFormatFlag(cmd *cobra.Command, format *string, allowed ...string) {
	cmd.Flags().VarP(&formatFlag{value: format, allowed: allowed}, "output", "o", "Output format. One of: "+strings.Join(allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return Matching(allowed, typed)
	}))
}

func (f *formatFlag) String() string { return *f.value }
func (*formatFlag) Type() string     { return "string" }

func (f *formatFlag) Set(value string) error {
	*f.value = strings.ToLower(strings.TrimSpace(value))
	if *f.value != FormatTable && !slices.Contains(f.allowed, *f.value) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	return nil
}

// Encode writes a report as JSON or YAML.
func Encode[Report any](w io.Writer, report Report, format string) error {
	if format == FormatJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	}
	body, err := yaml.Marshal(report)
	if err != nil {
		return fmt.Errorf("encode YAML: %w", err)
	}
	_, err = w.Write(body)
	return err
}

// Table aligns rows in columns.
func Table(rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = OneLine(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder does not fail.
	return out.String()
}

var lineBreaks = strings.NewReplacer("\n", " ", "\t", " ", "\v", " ", "\f", " ")

// OneLine makes text that others wrote safe for a terminal and for a table.
func OneLine(text string) string {
	return printers.EscapeTerminal(lineBreaks.Replace(text))
}

// Matching offers the shell those of words that start with what has been typed.
func Matching(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
}

// DialFailure describes why a connection failed. It leaves out the address, because the output already shows it.
func DialFailure(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name does not resolve here"
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return "timed out"
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	return err.Error()
}
