package main

import (
	"bufio"
	"fmt"
	"image/jpeg"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

func TestLiveResultsStartAfreshAtAGap(t *testing.T) {
	media := startMedia(t, "cam")
	for name, c := range map[string]struct {
		line  string
		check func(t *testing.T, before, after map[string]any)
	}{
		"tracks": {
			"infer --model spotter.onnx --track --gate --max-age 1h -o out.jsonl",
			func(t *testing.T, before, after map[string]any) {
				track := func(line map[string]any) any { return line["detections"].([]any)[0].(map[string]any)["track"] }
				got := []any{track(before), before["inferred"], track(after), after["inferred"]}
				assert.Equal(t, []any{1.0, false, 2.0, true}, got)
			},
		},
		"clips": {"infer --model video.onnx --head raw -o out.jsonl", func(t *testing.T, before, after map[string]any) {
			assert.Less(t, before["frames"].([]any)[3], after["frame"])
		}},
		"motion": {"motion", func(t *testing.T, before, after map[string]any) {
			// The first frame after it ends no pair.
			assert.Equal(t, before["frame"].(float64)+after["dropped"].(float64)+2, after["frame"])
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := testserver.NewProxy(t, media.RTSP)
			p := liveCommand(t, c.line+" --timeout 1m rtsp://"+proxy.Address+"/cam")
			if name == "motion" {
				out, err := os.Create(p.path("out.partial.jsonl"))
				require.NoError(t, err)
				p.Stdout = out
			}
			require.NoError(t, p.Start())
			p.awaitLines("out.partial.jsonl", 0, 15)
			proxy.Drop()
			lines := p.awaitLines("out.partial.jsonl", 1, 3)
			p.interrupt()
			at := gapsIn(lines)[0]
			c.check(t, lines[at-1], lines[at])
			assert.InDelta(t, time.Now().Unix(), lines[at]["received"], eventually.Seconds())
			assert.NotContains(t, lines[at+1], "gap")
			assert.Regexp(t, `(?s)streaming by.*; retrying\n.*streaming by`, p.stderr.String())
		})
	}
}

func TestLiveV4L2IsPluggedInLateAndPulledOut(t *testing.T) {
	t.Parallel()
	p := liveCommand(t,
		"tensor /dev/video99 -o out.npy --index index.jsonl --size 1x1 --channels gray --dtype u8 --range full")
	p.onFakeMachine()
	require.NoError(t, p.Start())
	for gap := range 2 {
		p.awaitMessage(fmt.Sprintf(`(?s)(streaming by.*){%d}; retrying`, gap))
		p.write("plugged", nil)
		p.awaitLines("index.partial.jsonl", gap, 5)
		require.NoError(t, os.Remove(p.path("plugged")))
	}
	p.interrupt()
	_, levels := npy(t, contents(t, p.path("out.partial.npy")))
	lines := jsonLines(t, contents(t, p.path("index.partial.jsonl")))
	require.Len(t, levels, len(lines))
	for i, line := range lines {
		assert.EqualValues(t, 16+line["frame"].(float64), levels[i])
	}
}

func TestLiveNameServersThatHang(t *testing.T) {
	t.Parallel()
	// Go asks no name server about an address, so the web's input waits for a server that never answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	p := liveCommand(t, "tensor rtsp://127.0.0.1:1/cam http://"+silent.Addr().String()+"/a.mp4 -o out/ --timeout 0.2")
	p.onFakeMachine()
	require.NoError(t, p.Start())
	p.awaitMessage("cam: cannot be opened: no video arrived for 200ms; retrying\n")
	p.awaitMessage("a.mp4: cannot be opened: no video arrived for 200ms\n")
	p.interrupt()
}

func TestLiveResultsOutlastAFailure(t *testing.T) {
	t.Parallel()
	media := testserver.NewMedia(t)
	media.Start()
	stop := media.Publish("cam", spotFootage(t))
	p := startLive(t, "infer rtsp://"+media.RTSP+"/cam --model spotter.onnx --roi 170,0,190,90 -o out/")
	name := "out/" + media.RTSP + "/cam.partial.jsonl"
	p.awaitLines(name, 0, 3)
	stop()
	media.Publish("cam", testserver.Footage(t, "160x96", "-c:v libx264 -pix_fmt yuv420p"))
	assert.Contains(t, p.requireStatus(t, 1).stderr.String(), "is outside the 160x96 picture")
	assert.FileExists(t, p.path(name))
}

func TestLiveASlowPipeGetsFreshLinesAndDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	p := liveCommand(t, "motion rtsp://"+startMedia(t, "cam").RTSP+"/cam --report report.jsonl --annotate drawn.mp4")
	p.Stdout = nil
	out, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	lines := bufio.NewReader(out)
	// The first lines may come in a burst, as large as the start was slow.
	const inARow, least = 6, 24
	for n, fresh := 0, 0; fresh < inARow || n < least; n++ {
		require.Less(t, n, 100, "the lines never stayed fresh")
		line, err := lines.ReadBytes('\n')
		require.NoError(t, err)
		if fresh++; time.Since(time.UnixMicro(int64(jsonLines(t, line)[0]["received"].(float64)*1e6))) > time.Second {
			fresh = 0
		}
		time.Sleep(400 * time.Millisecond)
	}
	testclip.FFmpeg(t, "-i", p.path("drawn.partial.mp4"), "-f", "null", "-")
	p.interrupt()
	report := jsonLines(t, contents(t, p.path("report.jsonl")))[0]
	assert.Equal(t, []any{"ok", nil}, []any{report["status"], report["error"]})
	assert.GreaterOrEqual(t, report["frames"].(float64), float64(least))
	assert.Greater(t, report["dropped"].(float64), float64(least))
	assert.NotNil(t, report["route"])
}

func TestLiveAFullPipeDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	p := liveCommand(t, "tensor rtsp://"+startMedia(t, "cam").RTSP+"/cam -o - --report report.jsonl")
	p.Stdout = nil
	out, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	_, err = out.Read(make([]byte, 1))
	require.NoError(t, err)
	p.interrupt()
	assert.FileExists(t, p.path("report.jsonl"))
}

func TestLiveANamedPipeDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	p := liveCommand(t, "infer rtsp://"+startMedia(t, "cam").RTSP+"/cam --model spotter.onnx -o fifo")
	require.NoError(t, syscall.Mkfifo(p.path("fifo"), 0o600))
	require.NoError(t, p.Start())
	out, err := os.Open(p.path("fifo"))
	require.NoError(t, err)
	defer func() { _ = out.Close() }()
	_, err = out.Read(make([]byte, 1))
	require.NoError(t, err)
	time.Sleep(time.Second / 2)
	p.interrupt()
}

func TestLiveServing(t *testing.T) {
	t.Parallel()
	const hostile = `<img src=x onerror=alert(1)> \"yard\"`
	media, port := startMedia(t, "locked"), testserver.Port()
	site, broken := "http://"+testserver.Loopback(port), testserver.Loopback(testserver.Port())
	locked := func(password string) string { return "rtsp://ann:" + password + "@" + media.RTSP + "/locked" }
	p := liveCommand(t, fmt.Sprint("infer @list --model spotter.onnx -o out.jsonl --report report.jsonl --serve :", port))
	const list = `{"input":%q,"name":"door"}` + "\n" + `{"input":"rtsp://%s","name":"%s"}` +
		"\n%s\nhttp://ann:%s@%s/a.mjpg?pwd=%[5]s"
	p.write("list", fmt.Appendf(nil, list,
		locked(testserver.Password), broken, hostile, locked("not-"+testserver.Password), testserver.Password, broken))
	require.NoError(t, p.Start())

	assert.Equal(t, "ok\n", awaitStatus(t, site+"/healthz?source=door", 200))
	awaitStatus(t, site+"/healthz", 200)
	awaitStatus(t, site+"/healthz?source=unknown", 404)
	require.Eventually(t, func() bool {
		status, body := get(site + "/healthz?source=rtsp://ann@" + media.RTSP + "/locked")
		return status == 503 && strings.HasPrefix(body, "failed: access was refused")
	}, eventually, 50*time.Millisecond)

	picture, err := jpeg.Decode(strings.NewReader(awaitStatus(t, site+"/picture?source=door", 200)))
	require.NoError(t, err)
	inside, _, _, _ := picture.At(64, 45).RGBA()
	_, edge, _, _ := picture.At(64, 64).RGBA()
	assert.Greater(t, inside>>8, uint32(0xE0), "want the red box")
	assert.Greater(t, edge>>8, uint32(100), "want a green outline")

	metrics := awaitStatus(t, site+"/metrics", 200)
	for _, want := range []string{
		`vidinfer_source_up{source="door"} 1`, `vidinfer_source_up{source="` + hostile + `"} 0`,
		`vidinfer_source_latency_seconds_count{source="door"}`,
		`vidinfer_stage_frames_total{stage="decode"}`, `vidinfer_stage_seconds_count{stage="infer"}`,
	} {
		assert.Contains(t, metrics, want)
	}
	t.Run("page", func(t *testing.T) {
		page := browse(t, site)
		const want = `(?s)1 of 4 streaming.*<canvas[^>]*Picture of door" width="192" height="96">.*\d\.\d frames/s.*→`
		assert.Regexp(t, want, page)
		assert.Contains(t, page, `<h2>&lt;img src=x onerror=alert(1)&gt; "yard"</h2>`)
		assert.NotContains(t, page, testserver.Password)
	})
	p.interrupt()
	assert.Contains(t, p.stderr.String(), "serving "+site)
	report, results := contents(t, p.path("report.jsonl")), contents(t, p.path("out.partial.jsonl"))
	for _, text := range []string{metrics, p.stderr.String(), string(report), string(results)} {
		assert.NotContains(t, text, testserver.Password)
	}
}

// browse returns a page as it stands after some seconds.
func browse(t *testing.T, url string) string {
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --virtual-time-budget=3000 --dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	args = append(args, "--user-data-dir="+filepath.Join(t.TempDir(), "profile"), url)
	page, err := exec.CommandContext(t.Context(), testserver.Need(t, "chromium", "Debian"), args...).Output()
	require.NoError(t, err)
	return string(page)
}

func TestLivePublishing(t *testing.T) {
	t.Parallel()
	broker, closed := testserver.NewBroker(t, true), testserver.NewBroker(t, false)
	broker.Start()
	closed.Start()
	received := testserver.Subscribe(t, broker.Address)
	p := liveCommand(t, "motion @list --limit 4 --publish mqtt://"+broker.Address+"/site/one")
	p.write("list", fmt.Appendf(nil, `{"input":%q,"name":"door #1+"}`, spotFootage(t)))
	for line := range strings.Lines(p.requireStatus(t, 0).stdout.String()) {
		assert.Equal(t, "site/one/door _1_ "+strings.TrimSpace(line), <-received)
	}

	refused := run(t, 1, "motion "+spotFootage(t)+" --publish mqtt://ann:s3cret@"+closed.Address).stderr.String()
	assert.Contains(t, refused, closed.Address+": ")
	assert.Contains(t, refused, "access was refused")
	assert.NotContains(t, refused+run(t, 2, "motion a.mp4 --publish http://ann:s3cret@host").stderr.String(), "s3cret")
}

func TestLivePublishingOverTLS(t *testing.T) {
	t.Parallel()
	certificate, port := testserver.NewCertificate(t, "localhost"), testserver.Port()
	broker := testserver.NewBroker(t, true,
		fmt.Sprintf("listener %d 127.0.0.1", port), "certfile "+certificate.Path, "keyfile "+certificate.Key)
	broker.Start()
	received := testserver.Subscribe(t, broker.Address)
	line := fmt.Sprintf("motion %s --limit 2 --publish mqtts://localhost:%d", spotFootage(t), port)
	assert.Contains(t, run(t, 1, line).stderr.String(), "unknown authority (SSL_CERT_FILE")
	p := command(t, line)
	p.Env = append(p.Env, "SSL_CERT_FILE="+certificate.Path)
	printed := strings.TrimSpace(p.requireStatus(t, 0).stdout.String())
	assert.Contains(t, <-received, printed)
}
