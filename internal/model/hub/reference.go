package hub

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// DefaultRevision is the branch of a reference that names no revision.
const DefaultRevision = "main"

// Reference names a model on the hub.
type Reference struct {
	// Repo is OWNER/REPO.
	Repo string
	// Revision is a branch, a tag, a commit, or a ref such as refs/pr/1.
	Revision string
	// File is empty where the reference names none.
	File string
}

var (
	// referencePattern follows the hub's own URIs. A revision ends at the first slash, unless it is one of the hub's
	// special refs. Any other slash in a revision is written as %2F.
	referencePattern = regexp.MustCompile(
		`^(\w[\w.-]*/\w[\w.-]*)(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?:/(.*))?$`)
	// lateRevisionPattern matches a revision that follows the model's file, where other tools put it.
	lateRevisionPattern = regexp.MustCompile(`^(.*\.(?:onnx|xml))@(.+)$`)

	errReference = errors.New("want hf:OWNER/REPO[@REVISION][/FILE]")
)

// ParseReference reads OWNER/REPO[@REVISION][/FILE].
func ParseReference(text string) (Reference, error) {
	parts := referencePattern.FindStringSubmatch(strings.TrimPrefix(text, "//"))
	if parts == nil {
		return Reference{}, errReference
	}
	repo, revision, file := parts[1], parts[2], parts[3]
	if late := lateRevisionPattern.FindStringSubmatch(file); late != nil && revision == "" {
		file, revision = late[1], late[2]
	}
	revision, err := url.PathUnescape(cmp.Or(revision, DefaultRevision))
	if err != nil || !isRevision(revision) {
		return Reference{}, errReference
	}
	if file != "" {
		if !filepath.IsLocal(file) {
			return Reference{}, errReference
		}
		file = path.Clean(file)
	}
	return Reference{Repo: repo, Revision: revision, File: file}, nil
}

// isRevision applies the rule of git that matters to a URL: no part of a ref is empty or starts with a dot.
func isRevision(revision string) bool {
	return !slices.ContainsFunc(strings.Split(revision, "/"), func(part string) bool {
		return part == "" || part[0] == '.'
	})
}
