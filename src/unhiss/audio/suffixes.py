"""The formats, by suffix."""

WAV_SUFFIXES = (".wav", ".wave", ".bwf", ".rf64")
AIFF_SUFFIXES = (".aif", ".aiff", ".aifc")
# The keys of `ffmpeg.targets.TARGETS`, which is not imported for WAV and AIFF.
MUXED_SUFFIXES = (
    *(".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".caf", ".w64", ".au", ".mka"),
    *(".mp4", ".m4v", ".3gp", ".mov", ".mkv", ".webm"),
)
WRITABLE_SUFFIXES = frozenset({*WAV_SUFFIXES, *AIFF_SUFFIXES, *MUXED_SUFFIXES})
SUFFIXES = WRITABLE_SUFFIXES | {
    *(
        ".3ga",
        ".ac3",
        ".amr",
        ".ape",
        ".awb",
        ".dss",
        ".dts",
        ".eac3",
        ".g722",
        ".gsm",
        ".latm",
        ".loas",
        ".m4r",
    ),
    *(".mp2", ".mpc", ".mpga", ".qta", ".ra", ".shn", ".sph", ".spx", ".tta", ".voc", ".weba", ".wma", ".wv"),
    *(
        ".3g2",
        ".3gpp",
        ".asf",
        ".avi",
        ".dv",
        ".f4v",
        ".flv",
        ".m2ts",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
        ".ogv",
    ),
    *(".rm", ".ts", ".vob", ".wmv"),
}
