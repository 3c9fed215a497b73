@tool
extends RefCounted
## Where the worldnode binary is: in a project, which has one for each platform, and in an exported game.
##
## A platform is a system and an architecture as Go spells them, such as "linux" and "amd64",
## since that is how the release's archives are named.

const FOLDER: String = "res://addons/worldnode/bin"
## The architecture of a macOS binary that holds both amd64 and arm64.
const UNIVERSAL: String = "universal"
## Go's names for Godot's feature tags.
const SYSTEMS: Dictionary[String, String] = {"windows": "windows", "linux": "linux", "macos": "darwin"}
const ARCHITECTURES: Dictionary[String, String] = {"x86_64": "amd64", "arm64": "arm64"}


static func file_name(system: String) -> String:
	return "worldnode.exe" if system == "windows" else "worldnode"


## Returns the path that the setting worldnode/binary means, or "" if it is not set.
static func named(setting: String, system: String) -> String:
	var path: String = setting.strip_edges()
	if path == "":
		return ""
	if system == "windows" and path.get_extension().to_lower() != "exe":
		path += ".exe"
	return "res://" + path if path.is_relative_path() else path


## Returns the places in a project that may hold a platform's binary, best first.
static func in_project(system: String, architecture: String) -> Array[String]:
	var folders: Array[String] = ["%s/%s-%s" % [FOLDER, system, architecture], FOLDER]
	if system == "darwin" and architecture != UNIVERSAL:
		folders.push_front("%s/darwin-%s" % [FOLDER, UNIVERSAL])
	var paths: Array[String] = []
	for folder: String in folders:
		paths.append(folder.path_join(file_name(system)))
	return paths


## Returns the folder in which an export puts the binary, given that of the game's executable.
static func export_folder(system: String, game_folder: String) -> String:
	return game_folder.get_base_dir().path_join("Helpers") if system == "darwin" else game_folder
