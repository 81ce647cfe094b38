import shutil


def files_in(folder):
    """Every file's bytes, but for a store's locks and probes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".veilpress" not in path.parts}


def replace_folder(folder, back_up):
    shutil.rmtree(folder)
    shutil.copytree(back_up, folder)
