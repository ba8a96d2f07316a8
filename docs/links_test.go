// Package docs checks that the manual's links, and the mentions of its pages elsewhere, lead somewhere.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS("..")

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	pages, err := fs.Glob(repository, "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, fault := range brokenLinks(t, repository, page) {
			t.Error(fault)
		}
	}
}

func TestMentionsOfTheManualLeadSomewhere(t *testing.T) {
	// This file is left out, because it mentions pages that are missing on purpose.
	list, err := exec.CommandContext(t.Context(), "git", "-C", "..", "grep", "-Ilz", "docs/", "--", ":!*.md", ":!docs/links_test.go").Output()
	require.NoError(t, err, "this test needs a git checkout")
	for file := range strings.SplitSeq(strings.TrimSuffix(string(list), "\x00"), "\x00") {
		for _, fault := range brokenMentions(t, repository, file) {
			t.Error(fault)
		}
	}
}

// Otherwise the two tests above could pass by finding nothing.
func TestWhatIsBrokenIsFound(t *testing.T) {
	files := fstest.MapFS{
		"docs/a.md": {Data: []byte("# A\n## 5. Or `kubectl`, same-port\n## A\n```sh\n# comment\n[code](missing.md)\n```\n" +
			"[ok](#5-or-kubectl-same-port) [ok](a.md#a-1) [ok](../main.go) [ok](../docs) [ok](https://example.com/missing.md)\n" +
			"[a text of\ntwo lines](b.md) ![](plot.svg) [x](#comment) [x](a.md#a-2)\n")},
		"main.go": {Data: []byte("// See docs/a.md. See docs/a.md#a. See https://example.com/docs/c.md.\n\"docs/b.md\" docs/a.md#b\n")},
	}
	assert.Equal(t, []string{
		"docs/a.md: docs/b.md does not exist",
		"docs/a.md: docs/plot.svg does not exist",
		"docs/a.md: docs/a.md has no heading #comment",
		"docs/a.md: docs/a.md has no heading #a-2",
	}, brokenLinks(t, files, "docs/a.md"))
	assert.Equal(t, []string{
		"main.go: docs/b.md does not exist",
		"main.go: docs/a.md has no heading #b",
	}, brokenMentions(t, files, "main.go"))
}

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^)#\s]*)#?([^)\s]*)\)`)
	mention     = regexp.MustCompile(`(?:^|[^\w/]|\.\./)(docs/[\w-]+\.md)#?([\w-]*)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// brokenLinks describes each relative link of a Markdown page that leads nowhere.
func brokenLinks(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	var faults []string
	for _, match := range link.FindAllStringSubmatch(prose(t, files, page), -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		target := page
		if match[1] != "" {
			target = path.Join(path.Dir(page), match[1])
		}
		if err := follow(t, files, target, match[2]); err != nil {
			faults = append(faults, page+": "+err.Error())
		}
	}
	return faults
}

// brokenMentions describes each page or heading that a comment or a message names, and that does not exist.
func brokenMentions(t *testing.T, files fs.FS, file string) []string {
	t.Helper()
	text, err := fs.ReadFile(files, file)
	require.NoError(t, err)
	var faults []string
	for _, match := range mention.FindAllStringSubmatch(string(text), -1) {
		if err := follow(t, files, match[1], match[2]); err != nil {
			faults = append(faults, file+": "+err.Error())
		}
	}
	return faults
}

func follow(t *testing.T, files fs.FS, target, anchor string) error {
	t.Helper()
	if _, err := fs.Stat(files, target); err != nil {
		return fmt.Errorf("%s does not exist", target)
	}
	if anchor != "" && !slices.Contains(anchors(prose(t, files, target)), anchor) {
		return fmt.Errorf("%s has no heading #%s", target, anchor)
	}
	return nil
}

// prose returns a page without its code blocks, in which a comment would look like a heading.
func prose(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names the headings of a page as GitHub does, which numbers those that repeat.
func anchors(text string) []string {
	var names []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if earlier := seen[name]; earlier > 0 {
			names = append(names, fmt.Sprintf("%s-%d", name, earlier))
		} else {
			names = append(names, name)
		}
		seen[name]++
	}
	return names
}
