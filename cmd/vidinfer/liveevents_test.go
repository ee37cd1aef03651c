package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

// eventProcess is a live job whose events and messages can be read while it runs.
type eventProcess struct{ liveProcess }

func startEvents(t *testing.T, flags string, list ...string) eventProcess {
	p := eventProcess{liveCommand(t, "infer @list --model spotter.onnx --events --timeout 1m "+flags)}
	p.saveList(list...)
	create := func(name string) *os.File {
		file, err := os.Create(p.path(name))
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	p.Stdout, p.Stderr = create("events"), create("messages")
	require.NoError(t, p.Start())
	return p
}

// saveList replaces the file, as many editors do.
func (p eventProcess) saveList(lines ...string) {
	p.write("list.new", []byte(strings.Join(lines, "\n")))
	require.NoError(p.t, os.Rename(p.path("list.new"), p.path("list")))
}

func (p eventProcess) events() []map[string]any {
	data := contents(p.t, p.path("events"))
	return jsonLines(p.t, data[:bytes.LastIndexByte(data, '\n')+1])
}

func (p eventProcess) messages() string { return string(contents(p.t, p.path("messages"))) }

func (p eventProcess) await(read func() string, pattern string) {
	p.t.Helper()
	matches := func() bool { return regexp.MustCompile(pattern).MatchString(read()) }
	if !assert.Eventually(p.t, matches, eventually, 50*time.Millisecond) {
		p.t.Fatalf("no %s in %q, with the messages %s", pattern, read(), p.messages())
	}
}

func (p eventProcess) awaitStory(source, pattern string) {
	p.t.Helper()
	p.await(func() string { return storyOf(p.events(), source) }, pattern)
}

func (p eventProcess) stop() {
	require.NoError(p.t, p.Process.Signal(syscall.SIGINT))
	p.requireStatus(p.t, 130)
}

func listedCamera(media *testserver.Media, path, name, fields string) string {
	return fmt.Sprintf(`{"input":"rtsp://%s/%s","name":%q,%s}`, media.RTSP, path, name, fields)
}

func TestLiveEventsOfThreeCamerasAcrossARestart(t *testing.T) {
	t.Parallel()
	media, broker, clip := startMedia(t), testserver.NewBroker(t, true), pacingFootage(t)
	broker.Start()
	published := testserver.Subscribe(t, broker.Address)
	media.Publish("cam1", clip)
	media.Publish("cam2", clip)
	stopYard := media.Publish("cam3", clip)
	monitor := testserver.Loopback(testserver.Port())
	// Lines and zones are drawn over the snapshots, so these keep below the row that isRedAtItsBox looks at.
	p := startEvents(t, "--snapshots seen --clips seen --around 1 --serve "+monitor+" --publish mqtt://"+broker.Address,
		listedCamera(media, "cam1", "hall", `"lines":{"door":[96,60,96,96]}`),
		listedCamera(media, "cam2", "office", `"zones":{"<b>\"desk\"":[[124,60],[192,60],[192,96],[124,96]]}`),
		listedCamera(media, "cam3", "yard", `"zones":["gate=0,60,68,60,68,96,0,96"]`))

	p.awaitStory("yard", "enter gate, exit gate")
	stopYard()
	p.awaitStory("yard", "end, down$")
	media.Publish("cam3", clip)
	p.awaitStory("yard", "end, down, up, start, .*enter gate, exit gate")
	p.awaitStory("hall", "cross door forward, cross door backward")
	p.awaitStory("office", `exit <b>"desk".*, enter .*, exit`)
	metrics := awaitStatus(t, "http://"+monitor+"/metrics", 200)
	p.stop()

	assert.Regexp(t, `line_crossings_total\{direction="forward",line="door",source="hall"\} [1-9]`, metrics)
	assert.Regexp(t, `zone_entries_total\{source="office",zone="<b>\\"desk\\""\} ([2-9]|\d\d)`, metrics)
	events := p.events()
	// A busy machine drops frames, which can split a track. So each camera is held only to its own kinds of event.
	// A camera may be down at first, if its publisher is slower to start than the job.
	for source, pattern := range map[string]string{
		"hall":   `start(, (start|end|cross door \w+))+, end`,
		"office": `start(, (start|end|(enter|exit) <b>"desk"))+, end`,
		"yard":   `start(, (start|end|\w+ gate))+, end, down, up, start(, (start|end|\w+ gate))+, end`,
	} {
		assert.Regexp(t, "^(down, up, )?"+pattern+"$", storyOf(events, source))
	}
	lastTimes, played := map[any]float64{}, map[any]bool{nil: true}
	for _, event := range events {
		assert.GreaterOrEqual(t, event["time"], lastTimes[event["source"]])
		lastTimes[event["source"]] = event["time"].(float64)
		if box, hasBox := event["box"].([]any); hasBox {
			assert.True(t, isRedAtItsBox(t, p.path(event["snapshot"].(string)), box), event)
			assert.Contains(t, event, "clip")
		}
		if !played[event["clip"]] {
			played[event["clip"]] = true
			assert.GreaterOrEqual(t, framesOfClip(t, p.path(event["clip"].(string))), 8, event)
		}
	}
	for line := range strings.Lines(string(contents(t, p.path("events")))) {
		source := jsonLines(t, []byte(line))[0]["source"]
		select {
		case message := <-published:
			assert.Equal(t, fmt.Sprint("vidinfer/", source, " ", strings.TrimSpace(line)), message)
		case <-time.After(eventually):
			t.Fatal("not published: ", line)
		}
	}
}

func TestLiveJobsFollowTheirList(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "cam", "cam2")
	const here, far = `[0,0,192,0,192,96,0,96]`, `[500,0,600,0,600,96]`
	camera := func(path, name, zone, points string) string {
		return listedCamera(media, path, name, fmt.Sprintf(`"zones":{%q:%s}`, zone, points))
	}
	monitor := testserver.Loopback(testserver.Port())
	p := startEvents(t, "--fps 5 --device cpu,cpu --report report --serve "+monitor,
		camera("cam", "kept", "old", here), camera("cam", "gone", "z", here), camera("cam", "moved", "z", here))
	for _, name := range []string{"kept", "gone", "moved"} {
		p.awaitStory(name, "enter")
	}

	removedAt := time.Now()
	require.NoError(t, os.Remove(p.path("list")))
	time.Sleep(listSettling + 2*listInterval)
	p.write("list", []byte(camera("cam", "kept", "old", here)+"\n"+`{"input":"rtsp:`))
	wasBrieflyGone := time.Since(removedAt) < removalSettling
	p.await(p.messages, "@list: line 2: unexpected EOF; the job goes on with the list as it was")

	list := []string{
		camera("cam", "kept", "new", here), camera("cam2", "moved", "z", here), camera("cam", "new", "z", here),
	}
	p.saveList(list...)
	p.awaitStory("kept", "start, enter old, exit old, enter new$")
	p.awaitStory("gone", "start, enter z, exit z, end$")
	p.awaitStory("new", "start, enter z$")
	p.await(func() string { return fmt.Sprint(strings.Count(storyOf(p.events(), "moved"), "enter z")) }, "2")
	metrics := awaitStatus(t, "http://"+monitor+"/metrics", 200)
	assert.Contains(t, metrics, `vidinfer_source_zone_objects{source="kept",zone="new"} 1`)
	assert.Empty(t, regexp.MustCompile(`"old"|"gone"|moved~`).FindString(metrics))

	list[0] = camera("cam", "kept", "far", far)
	p.saveList(list...)
	p.await(p.messages, `kept: zone "far": it lies outside the picture, which is 192x96; it keeps what it had`)
	p.stop()
	assert.Regexp(t, "^(down, up, )?start, enter old, exit old, enter new, exit new, end$", storyOf(p.events(), "kept"))
	assert.Equal(t, 1, strings.Count(p.messages(), "unexpected EOF"), p.messages())
	if wasBrieflyGone {
		assert.Equal(t, 1, strings.Count(p.messages(), "the job goes on"), p.messages())
	}
	assert.Equal(t, 1, strings.Count(p.messages(), "kept: streaming by"), p.messages())
	report := jsonLines(t, contents(t, p.path("report")))
	assert.ElementsMatch(t, []any{"kept", "gone", "moved", "moved", "new"}, column(report, "source"))
	assert.Equal(t, slices.Repeat([]any{"ok"}, 5), column(report, "status"))
}

func TestLiveListsOfFilesStillEnd(t *testing.T) {
	t.Parallel()
	p := liveCommand(t, "infer @list --model spotter.onnx --live --limit 5 --events")
	p.write("list", []byte(spotFootage(t)))
	assert.Equal(t, []any{"start", "end"}, column(jsonLines(t, p.requireStatus(t, 0).stdout.Bytes()), "event"))
}
