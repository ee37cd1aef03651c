package testinstall

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/vidinfer/vidinfer"

// publish commits the working tree as a release in a local repository. In the returned shell, go fetches the module
// from that repository.
func publish(t *testing.T, root string) shell {
	s := shell{t, root, os.Environ()}
	repository, cache := t.TempDir(), t.TempDir()
	git := s.with("GIT_DIR="+repository, "GIT_WORK_TREE="+root, "GIT_CONFIG_GLOBAL="+os.DevNull)
	for _, line := range []string{
		"init -q", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -qm release", "tag v0.1.0",
	} {
		git.run(0, "git", strings.Fields(line)...)
	}
	// A separate module cache keeps the fake release out of the real cache, which serves as a proxy for the dependencies.
	// With -trimpath, the dependencies are not compiled again for their new paths.
	usual := strings.Fields(s.run(0, "go", "env", "GOMODCACHE", "GOPROXY"))
	s.folder = t.TempDir()
	return s.with(
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+module, "GIT_ALLOW_PROTOCOL=file",
		"GOMODCACHE="+cache, "GOFLAGS=-modcacherw -trimpath", "GOPROXY=file://"+usual[0]+"/cache/download,"+usual[1],
		"GONOPROXY="+module, "GOSUMDB=off", "GOBIN="+s.folder,
	)
}

func TestGoInstallAndTheReadmesExample(t *testing.T) {
	t.Parallel()
	root := checkout(t)
	s := publish(t, root)
	s.run(0, "go", "install", module+"/cmd/vidinfer@latest")
	assert.Contains(t, s.run(0, "./vidinfer", "--version"), "version 0.1.0, with FFmpeg")

	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)[1]
	program := fmt.Appendf(nil, `package main
import ("context"; "fmt"; "log"; "%s"; "%[1]s/convert"; "%[1]s/interop")
func main() { ctx := context.Background(); %s }`, module, example)
	require.NoError(t, os.WriteFile(filepath.Join(s.folder, "main.go"), program, 0o666))
	s.run(0, "mkdir", "videos")
	s.run(0, "cp", redBox(t), "videos/a.mp4")
	s.run(0, "go", "mod", "init", "example.com/user")
	s.run(0, "go", "get", module+"@latest")
	assert.Regexp(t, `(?m)^\[5 3 640 640\] \S+ videos/a.mp4 0s$`, s.run(0, "go", "run", "."))
}
