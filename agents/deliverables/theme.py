"""The look that workbooks, slides and documents share with the charts' style."""

EMU = 914_400  # In an inch.
POINT = EMU // 72
FONT = "Calibri"
TEXT = "1F2328"
MUTED = "59636E"
HEADING = "12395B"
ACCENT = "0072B2"
RULE = "D0D7DE"
BAND = "F2F6FA"
WHITE = "FFFFFF"

# What charts fall back on where DejaVu Sans has no glyph: by family, the package and the file. Each face of Noto Sans
# CJK covers Chinese, Japanese and Korean.
FONTS = {
    "Noto Sans Thai": ("fontpkg_noto_sans_thai", "files/NotoSansThai[wdth,wght].ttf"),
    "Noto Sans Devanagari": ("fontpkg_noto_sans_devanagari", "files/NotoSansDevanagari[wdth,wght].ttf"),
    "Noto Sans Arabic": ("fontpkg_noto_sans_arabic", "files/NotoSansArabic[wdth,wght].ttf"),
    "Noto Sans CJK SC": ("noto_cjk_sans_otc", "NotoSansCJK-Regular.ttc"),
}
