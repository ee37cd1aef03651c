package avio

import (
	"errors"
	"regexp"
)

const (
	videoExtensions = `mp4|m4v|mov|qt|3gp|3gpp|3g2|mj2|lrv|lrf|glv|insv|360|ismv|mkv|mk3d|webm|avi|divx|xvid|` +
		`ts|mts|m2ts|m2t|trp|tod|mod|mpg|mpeg|mpe|mpv|m1v|m2v|m2p|vob|vro|flv|f4v|wmv|asf|wtv|dvr-ms|ogv|ogm|rm|rmvb|mxf|gxf|dv|dif|` +
		`nut|y4m|ivf|obu|av1|h263|h264|264|avc|h265|265|hevc|vvc|h266|266|vc1|mjpeg|mjpg|dav`
	pictureExtensions = `jpg|jpeg|jpe|jfif|jif|pjpeg|mpo|insp|png|apng|gif|bmp|dib|tif|tiff|webp|avif|avifs|heic|heics|heif|hif|jxl|` +
		`jp2|j2k|j2c|jls|ppm|pgm|pbm|pnm|pam|pfm|qoi|tga|dpx|exr|pcx|sgi`
)

var (
	// MediaExtension matches the name of a video or a picture, and RawExtension that of headerless frames.
	MediaExtension = regexp.MustCompile(`(?i)\.(` + videoExtensions + `|` + pictureExtensions + `)$`)
	// RawExtension matches the names of headerless frames.
	RawExtension = regexp.MustCompile(`(?i)\.(yuv|raw|bin|rgb|nv12|nv21|i420|p010|tp10|yuyv|yuy2|uyvy|yvyu|vyuy|mipi\d*|bayer\d*)$`)
	// PictureExtension also matches in a URL.
	PictureExtension = regexp.MustCompile(`(?i)\.(` + pictureExtensions + `)($|\?)`)

	// streamExtension is that of a file or of a stream, and streamWord is in the paths of cameras and playlists.
	streamExtension = regexp.MustCompile(`(?i)\.(ts|flv|mjpe?g)$`)
	streamWord      = regexp.MustCompile(`(?i)mjpe?g|\.(m3u8|mpd|cgi)$`)
)

// namesFile is true of a web address that ends as a video's name does.
func (r *Remote) namesFile() bool { return r.IsWeb() && MediaExtension.MatchString(r.Path) }

// MayBeLive is false where the name settles it, and for a nil Remote.
func (r *Remote) MayBeLive() bool {
	return r != nil && (!r.namesFile() || streamExtension.MatchString(r.Path))
}

// NamesStream is true of a web address that looks like a camera's or a playlist's.
func (r *Remote) NamesStream() bool { return streamWord.MatchString(r.Path) && r.MayBeLive() }

// SeemsLive guesses from a failure to open an address. A server that answers that it has no such file is believed.
func (r *Remote) SeemsLive(failure error) bool {
	_, isDown := errors.AsType[Unreachable](failure)
	return !r.IsWeb() || r.NamesStream() || !r.namesFile() && isDown
}
