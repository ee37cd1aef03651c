package testclip

import (
	"fmt"
	"path/filepath"
	"testing"
)

// Awkward returns the paths, by name, of clips of the kinds that decoders get wrong.
func Awkward(tb testing.TB) map[string]string {
	tb.Helper()
	const (
		long    = "-f lavfi -i testsrc2=s=192x144:r=25:d=12 "
		openGOP = " -x264-params open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"
	)
	clips := map[string]string{}
	add := func(name, recipe string, inputs ...string) string {
		clips[name] = Make(tb, name, recipe, inputs...)
		return clips[name]
	}
	closed := add("closed.mp4", long+X264+" -g 15 -bf 3")
	open := add("open.mp4", long+X264+openGOP)
	hevc := add("hevc.mp4", long+X265+" -x265-params keyint=14:bframes=4:log-level=error")
	add("hevc_layers.mp4", long+X265+" -x265-params keyint=16:bframes=4:temporal-layers=1:log-level=error")
	add("edit_list.mp4", "-ss 0.9 -i {} -t 10 -c copy", closed)
	add("open_edit_list.mp4", "-ss 1.3 -i {} -c copy", open)
	add("hevc_edit_list.mp4", "-ss 1.3 -i {} -c copy", hevc)
	add("fragmented.mp4", "-i {} -c copy -movflags frag_keyframe+empty_moov", open)
	add("open.mkv", "-i {} -c copy", open)
	add("wrapping.ts", "-i {} -c copy -output_ts_offset 95438", closed)
	add("no_pts.avi", "-i {} -c copy -bsf:v h264_mp4toannexb", closed)
	bare := add("bare.h264", "-i {} -c copy", closed)
	add("decode_order_only.mp4", "-r 25 -i {} -c copy", bare)
	add("cropped.h264", "-i {} -c copy -bsf:v h264_mp4toannexb,h264_metadata=crop_left=18:crop_top=6", closed)
	add("refresh.mp4", long+X264+" -x264-params intra-refresh=1:keyint=20:bframes=0")
	add("variable.mp4", long+"-vf setpts='if(lt(N,40),N,40+(N-40)*3)/25/TB' -fps_mode passthrough "+X264+" -g 20")
	add("ntsc.mkv", "-f lavfi -i testsrc2=s=192x144:r=30000/1001:d=4 "+X264+" -g 20")
	add("interlaced.mp4", Moving+" "+X264+" -g 20 -flags +ildct+ilme -vf setfield=tff")
	add("hevc10.mkv", Moving+" "+X265+" -pix_fmt yuv420p10le -x265-params keyint=14:log-level=error")
	add("hevc444.mp4", Moving+" "+X265+" -pix_fmt yuv444p -x265-params keyint=14:log-level=error")
	add("vp9.webm", Moving+" -c:v libvpx-vp9 -cpu-used 8 -g 15 -auto-alt-ref 1 -lag-in-frames 10")
	add("vp9_odd.webm", Moving+" -vf scale=191:143 "+VP9+" -g 30")
	add("vp9_odd_width.webm", Moving+" -vf scale=191:144 "+VP9+" -g 30")
	add("vp8.webm", Moving+" -c:v libvpx -cpu-used 8 -g 15")
	add("fields.ts", "-i {} -c copy", FieldCoded(tb, 100, 12, 30))
	add("mpeg2.mpg", Moving+" -c:v mpeg2video -g 12 -bf 2")
	add("mpeg4.mp4", Moving+" -c:v mpeg4 -g 12 -bf 2")

	for name, whole := range map[string]string{"joined_h264.mp4": closed, "joined_hevc.mp4": hevc} {
		trimmed := Make(tb, "trimmed.mp4", "-ss 9.1 -i {} -c copy", whole)
		list := fmt.Sprintf("file %s\nfile %s\n", filepath.Base(whole), filepath.Base(trimmed))
		add(name, "-f concat -i {} -c copy", Edit(tb, "join.txt", func([]byte) []byte { return []byte(list) }))
	}

	// cut drops the first fifth of a transport stream, in whole packets of 188 bytes.
	cut := func(data []byte) []byte { return data[len(data)/5/188*188:] }
	h264TS := Make(tb, "open.ts", long+X264+openGOP)
	hevcTS := Make(tb, "hevc.ts", "-i {} -c copy", hevc)
	mpeg2TS := Make(tb, "mpeg2.ts", Moving+" -c:v mpeg2video -g 12 -bf 2")
	small := Make(tb, "small.ts", Moving+" -vf scale=160:96 "+X264+" -g 20")
	deep := Make(tb, "deep.ts", Moving+" "+X264+" -pix_fmt yuv422p10le -g 20")
	for name, whole := range map[string]string{"cut_h264.ts": h264TS, "cut_hevc.ts": hevcTS, "cut_mpeg2.ts": mpeg2TS} {
		clips[name] = Edit(tb, name, cut, whole)
	}
	clips["size_change.ts"] = Edit(tb, "size_change.ts", nil, small, h264TS)
	clips["format_change.ts"] = Edit(tb, "format_change.ts", nil, small, deep)
	return clips
}
