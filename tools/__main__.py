from tools.keys import FILES

for path, text in FILES.items():
    path.write_text(text(), encoding="utf-8")
