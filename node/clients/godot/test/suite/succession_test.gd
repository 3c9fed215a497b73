extends "case.gd"


func test_a_member_is_replaced_and_the_room_transferred() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var cy: State = await guest("cy", ana)
	succeeds(await bo.request("set", {"key": "presence:" + bo.member_id, "value": "here"}), "writing")
	equal(succeeds(await ana.members.replace(bo.member_id, cy.member_id), "replacing").get("moved"), 1, "the keys moved")
	equal(ana.members.role_of(bo.member_id), "banned", "the old role")
	succeeds(await ana.rooms.transfer(cy.member_id), "transferring")
	equal([ana.members.role_of(ana.member_id), ana.members.role_of(cy.member_id)], ["admin", "owner"], "the roles")
