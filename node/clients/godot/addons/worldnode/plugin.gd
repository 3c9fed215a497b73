@tool
extends EditorPlugin
## Registers the GameState autoload and the project settings.

const _Settings := preload("core/settings.gd")


func _enter_tree() -> void:
	_Settings.register()


func _enable_plugin() -> void:
	add_autoload_singleton("GameState", "res://addons/worldnode/game_state.gd")


func _disable_plugin() -> void:
	remove_autoload_singleton("GameState")
