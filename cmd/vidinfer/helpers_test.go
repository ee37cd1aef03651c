package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// The test binary is also the program, so that signals and exit statuses are the real ones.
func TestMain(m *testing.M) {
	if os.Getenv("VIDINFER_TEST_AS_COMMAND") != "" {
		// The program never runs C's exit handlers. Under the race detector os.Exit would, and they destroy what
		// OpenVINO's threads may still use.
		syscall.Exit(execute())
	}
	os.Exit(testmodel.Main(m.Run))
}

type process struct {
	*exec.Cmd
	stdout bytes.Buffer
	stderr sharedText
}

// sharedText can be read while a process writes to it.
type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func command(t *testing.T, line string) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{Cmd: exec.CommandContext(t.Context(), self, strings.Fields(line)...)}
	p.Env = append(os.Environ(), "VIDINFER_TEST_AS_COMMAND=1", "GORACE=halt_on_error=1")
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) requireStatus(t *testing.T, status int) *process {
	t.Helper()
	if p.Process == nil {
		require.NoError(t, p.Start())
	}
	_ = p.Wait()
	require.Equal(t, status, p.ProcessState.ExitCode(), "%v: %s", p.Args[1:], &p.stderr)
	return p
}

func run(t *testing.T, status int, line string) *process {
	t.Helper()
	return command(t, line).requireStatus(t, status)
}

// workspace moves to a new folder that holds a.mp4 (300 frames of 192x144) and in/b.ts (100 of 160x96).
func workspace(t *testing.T) {
	clips := map[string]string{
		"a.mp4":   testclip.Awkward(t)["closed.mp4"],
		"in/b.ts": testclip.Make(t, "small.ts", testclip.Moving+" -vf scale=160:96 "+testclip.X264+" -g 20"),
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("in", 0o755))
	for name, path := range clips {
		require.NoError(t, os.WriteFile(name, contents(t, path), 0o644))
	}
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func jsonLines(t *testing.T, data []byte) (lines []map[string]any) {
	for text := range bytes.Lines(data) {
		var line map[string]any
		require.NoError(t, json.Unmarshal(text, &line))
		lines = append(lines, line)
	}
	return lines
}

func column(lines []map[string]any, name string) (values []any) {
	for _, line := range lines {
		values = append(values, line[name])
	}
	return values
}

// npy returns an array's type and shape, as "<f4 (2, 3)", and its data.
func npy(t *testing.T, file []byte) (string, []byte) {
	t.Helper()
	end := 10 + int(file[8]) + int(file[9])<<8
	pattern := regexp.MustCompile(`^\{'descr': '(.*)', 'fortran_order': False, 'shape': (\(.*),\), \} *\n$`)
	header := pattern.FindSubmatch(file[10:end])
	require.NotNil(t, header, "%q", file[:end])
	return string(header[1]) + " " + string(header[2]) + ")", file[end:]
}

func requireNoFiles(t *testing.T, pattern string) {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Empty(t, matches)
}
