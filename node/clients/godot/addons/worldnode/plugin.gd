@tool
extends EditorPlugin
## Registers the GameState autoload, the project settings, and the export of the node.

const _ExportPlugin := preload("export/export_plugin.gd")
const _Settings := preload("core/settings.gd")

var _export_plugin: _ExportPlugin = _ExportPlugin.new()


func _enter_tree() -> void:
	_Settings.register()
	add_export_plugin(_export_plugin)


func _exit_tree() -> void:
	remove_export_plugin(_export_plugin)


func _enable_plugin() -> void:
	add_autoload_singleton("GameState", "res://addons/worldnode/game_state.gd")


func _disable_plugin() -> void:
	remove_autoload_singleton("GameState")
