// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// Stands in for FND. Whoever deploys it has all 1,000.
contract Token is ERC20("Test FND", "FND") {
    constructor() {
        _mint(msg.sender, 1000 ether);
    }
}
