"""Shares in a real browser. Each change is read back through an SDK."""

from random import Random

from playwright.sync_api import expect

from browsing import ODD, ODD_ASCII, ODD_NAME, choose, confirm, details, downloaded, follow, press, told
from harness import write_files


def names(directory):
    return [item["name"] for item in directory.list_directories_and_files()]


def test_files_are_uploaded_described_renamed_and_deleted(page, smalt, tmp_path):
    large = Random(1).randbytes((4 << 20) + 5)
    follow(page, "Files")
    press(page, "New share")
    confirm(page, "Create", {"Name": "docs"})
    press(page, "New folder")
    confirm(page, "Create", {"Name": ODD_NAME})
    choose(page, "Upload folder", write_files(tmp_path / "all", {"a.txt": ODD, "deep/large": large, "empty": ""}))
    told(page, "Uploaded 3 files")
    folder = smalt.files().get_share_client("docs").get_directory_client(f"{ODD_NAME}/all")
    assert sorted(names(folder)) == ["a.txt", "deep", "empty"]
    assert folder.get_file_client("deep/large").download_file().readall() == large

    follow(page, "all/", "a.txt")
    expect(details(page).locator("pre")).to_have_text(ODD)
    press(page, "Edit metadata")
    confirm(page, "Save", {"Name": "Note", "Value": ODD_ASCII})
    choose(page, "Upload", write_files(tmp_path, {"a.txt": "new"}) / "a.txt")
    confirm(page, "Replace")
    expect(details(page).locator("pre")).to_have_text("new")
    press(details(page), "Rename")
    confirm(page, "Rename", {"New path": f"{ODD_NAME}/all/b.txt"})
    assert folder.get_file_client("b.txt").get_file_properties().metadata == {"Note": ODD_ASCII}
    assert downloaded(page, "Download") == b"new"

    follow(page, "docs")
    press(page, f"Delete {ODD_NAME}/")
    confirm(page, "Delete")
    assert names(smalt.files().get_share_client("docs")) == []


def test_a_snapshot_is_taken_read_and_restored_from_and_so_is_a_deleted_share(page, smalt):
    share = smalt.files().create_share("docs")
    file = share.create_directory("a").upload_file(ODD_NAME, b"first")
    follow(page, "Files")
    press(page, "Snapshot docs")
    told(page, "Took a snapshot")
    file.delete_file()
    share.delete_directory("a")
    page.get_by_role("link", name="docs at").click()
    follow(page, "a/", ODD_NAME)
    expect(page.get_by_role("button", name="Upload")).to_have_count(0)
    press(page, f"Restore a/{ODD_NAME}")
    confirm(page, "Restore")
    assert file.download_file().readall() == b"first"

    follow(page, "Files")
    press(page, "Delete docs")
    confirm(page, "Delete")
    assert list(smalt.files().list_shares()) == []
    smalt.control("clock", "advance", "1m")
    page.get_by_label("Show deleted").check()
    press(page, "Restore docs")
    told(page, "Restored docs.")
    assert file.download_file().readall() == b"first"
